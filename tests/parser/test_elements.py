from datetime import timedelta

import pytest

from bpmnkit.expressions import ExpressionError
from bpmnkit.model import MISSING, Error, Handler, Kind, Link, OutputSet
from bpmnkit.parser import parse
from tests.bpmn import flows, job, line, model, timer, user_task
from tests.parser.support import element, extended, process, texts


def test_the_graph_keeps_scopes_and_document_order():
    inner = f'<subProcess id="sub">{line(start="in", end="out")}</subProcess>'
    late = f'<boundaryEvent id="late" attachedToRef="sub" cancelActivity="false">{timer("PT1H")}</boundaryEvent>'
    found = process(model(line(inner), late, flows("late", "end"), attributes='camunda:historyTimeToLive="P30D"'))
    assert found.root.children == ("start", "sub", "end", "late")
    assert (found.initial, found.history_ttl) == ("start", timedelta(days=30))
    assert (found.elements["sub"].start_events, found.elements["sub"].boundary_events) == (("in",), ("late",))
    assert (found.elements["out"].parent, found.elements["late"].interrupting) == ("sub", False)
    assert [flow.source for flow in found.elements["end"].incoming] == ["sub", "late"]


def test_jobs():
    task = element(job("x", attributes='camunda:exclusive="false" camunda:jobPriority="${p}"', retry="R3/PT5M"))
    assert (task.async_before, task.async_after, task.exclusive) == (True, False, False)
    assert (task.priority.text, task.retry_cycle.constant) == ("${p}", "R3/PT5M")
    assert element(job("x", retry=" ")).retry_cycle is None


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ('<serviceTask id="x" camunda:class="com.acme.Pay"/>', ("com.acme.Pay",)),
        ('<sendTask id="x" camunda:delegateExpression="#{ pay }"/>', ("pay",)),
        ('<serviceTask id="x" camunda:class=""/>', ()),
        ('<businessRuleTask id="x" camunda:decisionRef="risk.v2" camunda:resultVariable="r"/>', ("risk.v2",)),
    ],
)
def test_handlers_are_named(task, names):
    assert element(task).implementation == Handler(names=names)


def test_a_handler_may_be_chosen_at_run_time_and_gets_fields():
    fields = '<camunda:field name="a" stringValue="${no}"/><camunda:field name="b" expression="${yes}"/>'
    handler = element(extended("serviceTask", fields, 'camunda:delegateExpression="${beans.pay}"')).implementation
    assert handler.selector.text == "${beans.pay}"
    assert [field.value.constant for field in handler.fields] == ["${no}", MISSING]


def test_external_tasks():
    rule = '<camunda:errorEventDefinition errorRef="e" expression="${failed}"/>'
    task = extended("serviceTask", rule, 'camunda:type="external" camunda:topic="pay" camunda:taskPriority="7"')
    external = element(task, '<error id="e" errorCode="E1"/>').implementation
    assert (external.topic.text, external.priority.text, external.errors[0].error.code) == ("pay", "7", "E1")


def test_connectors():
    url = '<camunda:inputOutput><camunda:inputParameter name="url">${u}</camunda:inputParameter></camunda:inputOutput>'
    xml = f"<camunda:connector><camunda:connectorId>http-connector</camunda:connectorId>{url}</camunda:connector>"
    task = element(extended("serviceTask", xml))
    assert (task.implementation.name, texts(task.implementation.inputs)) == ("http-connector", {"url": "${u}"})
    assert task.inputs == ()


def test_a_groovy_script_deploys_with_a_warning_and_keeps_its_indentation():
    found = parse(model(line('<scriptTask id="x" scriptFormat="Groovy"><script>\n  a\n  b</script></scriptTask>')))
    script = found.processes[0].elements["x"].implementation
    assert (script.language, script.expression.text) == ("groovy", "\n  a\n  b")
    assert [warning.fix for warning in found.warnings] == ["register a handler named 'x'"]


def test_a_script_in_another_file_fails_by_name():
    script = element('<scriptTask id="x" scriptFormat="juel" camunda:resource="a.juel"/>').implementation
    with pytest.raises(ExpressionError, match=r"a\.juel"):
        script.expression(None)


def test_input_parameters_hold_text_lists_and_maps():
    items = "<camunda:list><camunda:value>a</camunda:value><camunda:list/></camunda:list>"
    values = {
        "text": " a ",
        "none": "",
        "map": f'<camunda:map><camunda:entry key="k">{items}</camunda:entry></camunda:map>',
    }
    xml = "".join(f'<camunda:inputParameter name="{name}">{v}</camunda:inputParameter>' for name, v in values.items())
    task = element(extended("task", f"<camunda:inputOutput>{xml}</camunda:inputOutput>"))
    assert [parameter.value(None) for parameter in task.inputs] == ["a", None, {"k": ["a", []]}]


def io_mapping(prefix, namespace, source):
    output = f'<{prefix}:output source="{source}" target="a"/>'
    xml = f'<{prefix}:ioMapping xmlns:{prefix}="{namespace}">{output}</{prefix}:ioMapping>'
    return element(extended("userTask", xml, 'camunda:assignee="{{variables.boss}}"'))


def test_io_mapping_is_read_in_any_namespace():
    task = io_mapping("any", "urn:any", "${b}")
    assert (texts(task.outputs), task.outputs_only) == ({"a": "${b}"}, True)
    assert texts(io_mapping("z", "http://camunda.org/schema/zeebe/1.0", "=b.c").outputs) == {"a": "${b.c}"}


def test_io_mapping_may_stand_outside_extension_elements():
    xml = '<task id="x"><s:ioMapping xmlns:s="urn:s"><s:input source="${b}" target="a"/></s:ioMapping></task>'
    assert texts(element(xml).inputs) == {"a": "${b}"}


def test_only_stateways_io_mapping_makes_braces_an_expression():
    assert io_mapping("any", "urn:any", "b").user_task.assignee.constant == "{{variables.boss}}"
    assert io_mapping("stateway", "urn:any", "{{result.b}}").user_task.assignee.constant is MISSING


def test_candidates_are_a_union_split_outside_expressions():
    expression = "<formalExpression>user(ann), group(sales), legal</formalExpression>"
    owner = (
        f"<potentialOwner><resourceAssignmentExpression>{expression}</resourceAssignmentExpression></potentialOwner>"
    )
    resource = "<potentialOwner><resourceRef>r</resourceRef></potentialOwner>"
    xml = user_task("x", 'camunda:candidateUsers="bob, ${org.boss(a, b)},"', owner + resource)
    task = element(xml, '<resource id="r" name="Clerks"/>').user_task
    assert [user.text for user in task.candidate_users] == ["ann", "bob", "${org.boss(a, b)}"]
    assert [group.text for group in task.candidate_groups] == ["sales", "legal", "Clerks"]


def test_declared_inputs_and_outputs():
    body = """
        <ioSpecification>
          <dataInput id="i1" name="sum"/><dataInput id="i2" name="note"/>
          <dataOutput id="o1" name="ok"/><dataOutput id="o2" name="why"/>
          <outputSet>
            <dataOutputRefs>o1</dataOutputRefs><dataOutputRefs>o2</dataOutputRefs>
            <optionalOutputRefs>o2</optionalOutputRefs>
          </outputSet>
        </ioSpecification>
        <dataInputAssociation><sourceRef>ref</sourceRef><targetRef>i1</targetRef></dataInputAssociation>
        <dataOutputAssociation><sourceRef>o1</sourceRef><targetRef>approved</targetRef></dataOutputAssociation>"""
    data = '<dataObject id="d" name="amount"/><dataObjectReference id="ref" dataObjectRef="d"/>'
    task = process(model(line(user_task("x", body=body)), data)).elements["x"].user_task
    assert texts(task.data_inputs) == {"sum": "amount", "note": "note"}
    assert task.data_outputs == {"ok": "approved", "why": "why"}
    assert task.output_sets == (OutputSet(required=("ok",), optional=("why",)),)


def test_forms_listeners_and_properties():
    xml = f"""
        <camunda:formData><camunda:formField id="size" type="enum" defaultValue="s">
          <camunda:value id="s" name="Small"/>
          <camunda:validation><camunda:constraint name="required"/></camunda:validation>
        </camunda:formField></camunda:formData>
        <camunda:executionListener event="end" expression="${{log.it()}}"/>
        <camunda:taskListener event="timeout" id="t" class="Remind">{timer("P1D")}</camunda:taskListener>
        <camunda:properties><camunda:property name="kind" value="review"/></camunda:properties>"""
    task = element(extended("userTask", xml, 'camunda:formKey="app:a"'))
    (field,), (reminder,) = task.form.fields, task.user_task.listeners
    assert (task.form.key.text, field.choices, field.constraints) == ("app:a", {"s": "Small"}, {"required": None})
    assert (reminder.id, reminder.timer.value.text, reminder.action.names) == ("t", "P1D", ("Remind",))
    assert (task.listeners[0].event, task.properties) == ("end", {"kind": "review"})


def test_call_activities():
    xml = (
        '<camunda:in businessKey="${k}"/><camunda:in source="a" target="b"/><camunda:out variables="all" local="true"/>'
    )
    attributes = 'calledElement="child" camunda:calledElementBinding="version" camunda:calledElementVersion="2"'
    call = element(extended("callActivity", xml, attributes)).call
    assert (call.process.text, call.binding, call.version.text, call.business_key.text) == (
        "child",
        "version",
        "2",
        "${k}",
    )
    assert [(t.variable, t.target, t.local) for t in call.inputs + call.outputs] == [
        ("a", "b", False),
        (None, None, True),
    ]


def test_a_multi_instance_has_its_own_jobs_and_output():
    loop = """<multiInstanceLoopCharacteristics camunda:collection="items" camunda:elementVariable="item"
        camunda:asyncBefore="true" bpmnkit:outputCollection="all" bpmnkit:outputElement="one" bpmnkit:maxActive="5"/>"""
    task = element(f'<task id="x" camunda:jobPriority="9">{loop}</task>')
    assert (task.async_before, task.loop.async_before, task.loop.priority.text) == (False, True, "9")
    assert (task.loop.collection.constant, task.loop.output_element.constant) == (MISSING, MISSING)
    assert (task.loop.element_variable, task.loop.output_collection, task.loop.max_active.text) == ("item", "all", "5")


def test_a_standard_loop_that_nothing_ends_runs_once():
    assert element('<task id="x"><standardLoopCharacteristics loopMaximum="3"/></task>').loop.maximum == 3
    assert element('<task id="x"><standardLoopCharacteristics/></task>').loop is None


@pytest.mark.parametrize(
    ("reference", "code"), [("e", "E1"), ("tns:e", "E1"), ("undeclared", "undeclared"), ("", None)]
)
def test_the_code_that_an_error_event_catches(reference, code):
    event = f'<boundaryEvent id="b" attachedToRef="x"><errorEventDefinition errorRef="{reference}"/></boundaryEvent>'
    found = process(model(line(user_task("x")), event, declarations='<error id="e" errorCode="E1"/>'))
    assert found.elements["b"].event == Error(code=code)


def test_links_and_compensation_handlers_are_resolved():
    found = process(
        model(
            line(
                user_task("x"),
                '<intermediateThrowEvent id="go"><linkEventDefinition name="A"/></intermediateThrowEvent>',
            ),
            '<intermediateCatchEvent id="here"><linkEventDefinition name="A"/></intermediateCatchEvent>',
            '<boundaryEvent id="b" attachedToRef="x"><compensateEventDefinition/></boundaryEvent>',
            '<task id="undo" isForCompensation="true"/><association sourceRef="b" targetRef="undo"/>',
        )
    )
    assert found.elements["go"].event == Link(name="A", target="here")
    assert found.elements["x"].compensation_handler == "undo"


def test_an_event_subprocess_needs_no_id():
    handler = f'<subProcess triggeredByEvent="true"><startEvent id="s">{timer("PT1H")}</startEvent></subProcess>'
    found = process(model(line(), handler))
    assert [found.elements[key].kind for key in found.root.event_subprocesses] == [Kind.EVENT_SUBPROCESS]
