"""The owner's side of a campaign: its status, its gallery, and their steps."""
