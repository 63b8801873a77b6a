"""Export of a campaign's boxes or masks, and of its detector."""
