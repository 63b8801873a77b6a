"""The owner's side of a campaign: its status, its review, and the commands that change it."""
