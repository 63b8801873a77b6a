"""An audit in a job's status, as data and as a sentence."""

from iad_cli.engine.job import Status
from iad_cli.engine.job_audit import JobAudit


def audit_status(audit: JobAudit) -> Status:
    """Describe an audit. Until it has ended, it has no bound and no verdict."""
    certificate = audit.certificate
    return {
        "selected": len(audit.population),
        "audited": audit.sample_size - len(audit.pending()),
        "precision": audit.target,
        "confidence": audit.confidence,
        "bound": certificate and certificate.bound,
        "passed": certificate and certificate.passed,
        "withdrawn": audit.is_withdrawn,
    }


def describe_audit(audit: Status) -> str:
    opening = f"Audit of {audit['selected']:,}, after {audit['audited']:,} answers:"
    if audit["withdrawn"]:
        return f"{opening} it is withdrawn, as work that it rested on was taken out."
    if audit["passed"] is None:
        return f"{opening} it goes on."
    if not audit["passed"]:
        return f"{opening} it failed, so the others are asked about."
    return (
        f"{opening} the other {audit['selected'] - audit['audited']:,} are auto-accepted, with a"
        f" precision of {audit['precision']:g} or more at {audit['confidence']:.1%} confidence."
    )
