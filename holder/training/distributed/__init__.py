"""Training in several processes: fits side by side, or the ranks of one fit."""
