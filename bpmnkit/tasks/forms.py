"""What a page needs to draw a task's form."""

from bpmnkit import model, runtime
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution
from bpmnkit.tasks.access import Access
from bpmnkit.tasks.contracts import Command
from bpmnkit.tasks.desk import element_of
from bpmnkit.tasks.records import CommandForm, Form, FormField
from bpmnkit.tasks.state import TaskState


def of(work: Work, task: TaskState, access: Access, execution: Execution | None) -> Form:
    element, allowed = element_of(work, task), access.actions()
    form = element.form or model.Form()
    outputs = element.user_task.data_outputs if element.user_task else None
    values = access.task.inputs | (runtime.form_defaults(work, execution) if execution else access.task.submitted or {})
    return Form(
        id=task.id,
        key=task.form_key,
        fields=tuple(_field(field, values.get(field.id)) for field in form.fields),
        json_schema=None if form.schema is None else dict(form.schema),
        outputs=None if outputs is None else tuple(outputs),
        commands=tuple(_command(one) for name, one in access.contract.items() if f"command:{name}" in allowed),
    )


def _field(field: model.FormField, value: object) -> FormField:
    return FormField(
        id=field.id, label=field.label, type=field.type, value=value, choices=dict(field.choices),
        constraints=dict(field.constraints), date_pattern=field.date_pattern, properties=dict(field.properties),
    )  # fmt: skip


def _command(command: Command) -> CommandForm:
    return CommandForm(
        name=command.name,
        json_schema=command.payload.model_json_schema(),
        needs_reason=command.needs_reason,
        needs_evidence=command.needs_evidence,
    )
