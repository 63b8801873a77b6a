"""Labels that a team already has: starting a job from them, and finding their errors."""
