"""Making a campaign, and updating it when its photos or classes change."""
