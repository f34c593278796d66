from bpmnkit.expressions import compile_juel, compile_script, compile_template, inspect, list_of, variable


def test_reads_writes_and_objects():
    usage = inspect(compile_juel("${execution.setVariable('x', pricing.quote(n, task.getVariable('m'), s.trim()))}"))
    assert (usage.reads, usage.writes) == ({"n", "m", "s"}, {"x"})
    assert (usage.objects, usage.opaque) == ({"pricing", "s"}, False)


def test_what_each_path_is_tested_against():
    usage = inspect(
        compile_juel(
            "${order.total > 100 && -1 < order['total'] && 'gold'.equals(execution.getVariable('tier'))"
            " || !urgent || empty order.lines[0] || S(car).prop('age').numberValue() == 3}"
        )
    )
    assert usage.compared == {("order", "total"): [100, -1], ("tier",): ["gold"], ("car", "age"): [3]}
    assert (usage.booleans, usage.emptiness) == ({("urgent",)}, {("order", "lines", 0)})


def test_templates_and_lists():
    usage = inspect(list_of([compile_template("{{variables.approved == true && result.ok}}"), variable("n")]))
    assert (usage.reads, usage.compared) == ({"approved", "n"}, {("approved",): [True]})


def test_scripts_and_computed_names_are_opaque():
    assert inspect(list_of([compile_script("javascript", "1")])).opaque
    assert inspect(compile_juel("${execution.setVariable(name, 1)}")).opaque
