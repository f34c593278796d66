"""The executor's log. It names instances, business keys and elements, and never a variable's value."""

import logging

from bpmnkit.persistence.wait_rows import JobRow

log = logging.getLogger("bpmnkit.jobs")


def about(job: JobRow, business_key: str | None, level: int, what: str) -> None:
    facts = {
        "job_id": job.id,
        "instance_id": job.instance_id,
        "business_key": business_key,
        "element_id": job.element_id,
    }
    log.log(
        level,
        "job at %s of instance %s (business key %r) %s",
        job.element_id,
        job.instance_id,
        business_key,
        what,
        extra=facts,
    )
