"""What the runs of a table say about themselves, each thing once, with the cells that it holds for."""

from collections.abc import Iterator, Mapping, Sequence

from holder.runs.records import Record, describe_constant_fits, describe_overlap, describe_protocol

Place = tuple[str, str]  # a row and a column


def notes_of_runs(cells: Mapping[Place, Sequence[Record]]) -> list[str]:
    runs = [(place, record) for place, records in cells.items() for record in records if "protocol" in record]
    with_recipe = {record["data_hash"] for _, record in runs if record.get("recipe")}
    with_edges = {record["data_hash"] for _, record in runs if record.get("reads_edge_features")}

    def notes(record: Record) -> Iterator[str]:
        yield f"Protocol {describe_protocol(record)}."
        if not record.get("recipe") and record["data_hash"] in with_recipe:
            yield "Not every model has a recipe for these data, and these run on the defaults."
        if record.get("reads_edge_features") is False and record["data_hash"] in with_edges:
            yield "Other models read the data's edge features, and these do not."
        if "constant_fits" in record:
            yield f"At least one fit gave {describe_constant_fits(record)}."
        yield from record.get("notes", [])

    places: dict[str, dict[Place, None]] = {}
    for place, record in runs:
        for note in notes(record):
            places.setdefault(note, {})[place] = None
    trained = {place for place, _ in runs}
    told = [
        note if own.keys() == trained else f"{note.rstrip('.')} ({_names(list(own), trained)})."
        for note, own in places.items()
    ]
    return [*told, *describe_overlap(record for _, record in runs)]


def _names(places: Sequence[Place], everywhere: set[Place]) -> str:
    """The rows or the columns, if the places fill them, or else the cells."""
    for side in (0, 1):
        lines = dict.fromkeys(place[side] for place in places)
        if sum(place[side] in lines for place in everywhere) == len(places):
            return ", ".join(lines)
    return ", ".join(map("/".join, places))
