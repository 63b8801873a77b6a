"""`iad propose`: other processes or machines take shards of a campaign's remaining images."""

from pathlib import Path

from iad_cli.campaign.campaign import read_campaign
from iad_cli.campaign.spec.settings import ProposeSettings
from iad_cli.core.errors import IadError
from iad_cli.jobs.objects.job import ObjectJob


def propose_shard(settings: ProposeSettings) -> int:
    """Cache the candidates that the campaign's learner will need, and count their images."""
    assert settings.campaign
    with read_campaign(Path(settings.campaign), settings.device) as campaign:
        job = campaign.job
        if not (isinstance(job, ObjectJob) and len(job.store.model.to_label)):
            raise IadError(
                f"{settings.campaign} is not labelling its remaining images now. Its status says"
                " when it is, before each audit of whole images."
            )
        return job.learner.planner.label_shard(settings.shard or 0, settings.shards)
