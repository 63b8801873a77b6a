"""What a campaign was made with: its settings, images, guide and controls."""
