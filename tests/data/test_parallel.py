import pytest

from holder.data.parallel import in_chunks


@pytest.mark.parametrize("processes", [False, True])
def test_chunks_come_back_in_order(processes):
    assert in_chunks(sum, range(10), "Adding", size=4, processes=processes) == [6, 22, 17]
