"""The model of a job: questions, effects, annotations and audits."""
