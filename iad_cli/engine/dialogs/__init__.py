"""The paper's dialog on columns of pairs, which serves a million dialogs a turn."""
