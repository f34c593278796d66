from datetime import timedelta

from bpmnkit.tasks import Command
from tests.bpmn import line, model, service, user_task
from tests.console.support import ALICE, BOB, SUE, form_data, form_field, review, start_task

NOTE = review(form_data(form_field("note")))
RANKED = 'name="Review" camunda:candidateGroups="clerks" camunda:priority="${priority}"'
REFERENCES = "//tbody/tr/td[1]"


def test_the_inbox_is_ordered_by_deadline_and_then_by_priority(engine, visit_stored, clock):
    engine.deploy(review(attributes=RANKED))
    start_task(engine, {"priority": 10}, business_key="low")
    start_task(engine, {"priority": 90}, business_key="high")
    for key, hours in (("later", 30), ("soon", 5), ("breached", 1)):
        engine.sla.define("review", within=timedelta(hours=hours), warn_before=timedelta(hours=hours * 0.8))
        start_task(engine, {"priority": 1}, business_key=key)
    clock.advance(timedelta(hours=3))
    engine.run_until_idle()
    page = visit_stored(ALICE).open("/tasks")
    assert page.texts(REFERENCES) == ["breached", "soon", "later", "high", "low"]
    assert page.texts("//tbody/tr/td[2]")[:3] == ["2 h ago", "in 2 h", "in 27 h"]
    assert page.texts("//tbody/tr/td[3]")[:3] == ["Breached", "At risk", "On track"]
    assert page.follow("Breached").texts(REFERENCES) == ["breached"]
    assert page.submit("Find", {"business_key": " soon "}).texts(REFERENCES) == ["soon"]


def test_the_inbox_is_paged_without_gaps(engine, visit_stored):
    engine.deploy(review(attributes=RANKED))
    engine.start_many("main", [{"priority": number % 7} for number in range(60)])
    first = visit_stored(ALICE).open("/tasks")
    second = first.follow("Next page")
    links = [link for page in (first, second) for link in page.root.xpath("//tbody//a/@href")]
    assert (len(links), len(set(links)), "Next page" in second.text) == (60, 60, False)


def test_a_task_moves_through_the_views(memory, visit):
    memory.deploy(NOTE)
    task = start_task(memory, business_key="C-1")
    page = visit(ALICE).open("/tasks").submit("Claim")
    assert (page.path, memory.tasks.get(task.id).assignee) == (f"/console/tasks/{task.id}", "alice")
    assert page.follow("Tasks").texts("//*[@class='tabs']/a")[:3] == ["Open 1", "Mine 1", "Unclaimed 0"]
    inbox = page.submit("Complete", {"note": "all well"})
    assert "No tasks here" in inbox.text
    ended = inbox.follow("Ended").follow("Review")
    assert ("all well" in ended.text, ended.actions) == (True, [])


def test_only_the_allowed_actions_are_offered(memory, visit):
    memory.deploy(review())
    memory.tasks.define_contract("review", Command("approve", groups=["supervisors"]), Command("send_back"))
    memory.sla.define("review", within=timedelta(days=1))
    task = start_task(memory)
    for claimed in (False, True):
        if claimed:
            memory.tasks.claim(task.id, ALICE)
        for actor in (ALICE, BOB, SUE):
            allowed = set(memory.tasks.allowed_actions(task.id, actor)) - {"raise_error", "escalate"}
            assert set(visit(actor).open(f"/tasks/{task.id}").actions) == allowed


def test_a_command_that_was_not_offered_is_refused_and_recorded(memory, visit):
    memory.deploy(review())
    memory.tasks.define_contract("review", Command("approve", groups=["supervisors"]))
    task = start_task(memory)
    page = visit(ALICE).post(f"/tasks/{task.id}", action="command:approve")
    assert (page.status, memory.tasks.get(task.id).status) == (403, "pending")
    assert "Refused: Approve by alice" in page.text
    assert visit(ALICE).post(f"/tasks/{task.id}", action="explode").status == 400


def test_a_supervisors_acts_reach_the_audit_trail(memory, visit):
    memory.deploy(review())
    memory.sla.define("review", within=timedelta(hours=4))
    task = start_task(memory)
    page = visit(SUE).open(f"/tasks/{task.id}")
    assert page.submit("Reassign", {"$to": "bob"}).status == 400
    for button, typed in {
        "Reassign": {"$to": " bob "}, "Change priority": {"$priority": "80", "$due_at": "2030-02-01T10:00"},
        "Pause SLA": {}, "Resume SLA": {}, "Extend SLA": {"$hours": "1.5"}, "Waive SLA": {}, "Cancel task": {},
    }.items():  # fmt: skip
        page = page.submit(button, typed | {"$reason": f"for {button}"})
        assert (page.status, page.texts("//blockquote")[0]) == (200, f"for {button}")
    after = memory.tasks.get(task.id)
    assert (after.assignee, after.priority, after.due_at.month, after.status) == ("bob", 80, 2, "cancelled")
    assert (after.sla.extension, after.sla.status) == (timedelta(minutes=90), "waived")
    assert "Assignee: none → bob" in page.text


def test_a_task_is_commented_on_delegated_handed_back_and_released(memory, visit):
    memory.deploy(review())
    path = f"/tasks/{start_task(memory).id}"
    page = visit(ALICE).open(path).submit("Add comment", {"$text": "ask Bob", "$evidence": "doc:7"})
    assert "ask Bob Evidence: doc:7" in page.text
    page.submit("Delegate", {"$to": "bob"})
    visit(BOB).open(path).submit("Hand back")
    assert memory.tasks.count(assignee="alice") == 1
    visit(ALICE).open(path).submit("Release")
    assert memory.tasks.count(unassigned=True) == 1


def test_an_operators_act_names_the_key(memory, visit):
    memory.deploy(review())
    task = start_task(memory)
    page = visit().open(f"/tasks/{task.id}")
    assert "claim" not in page.actions
    page.submit("Complete")
    assert "night shift" in memory.tasks.audit(task.id)[-1].correlation_id


def test_a_second_click_is_no_error(memory, visit):
    memory.deploy(NOTE)
    page = visit(ALICE).open(f"/tasks/{start_task(memory).id}")
    assert ["is completed" in page.submit("Complete", {"note": "x"}).text for _ in range(2)] == [True, True]


def test_a_second_command_changes_nothing_and_shows_the_first(memory, visit):
    memory.deploy(review())
    memory.tasks.define_contract("review", Command("reject", needs_reason=True))
    page = visit(ALICE).open(f"/tasks/{start_task(memory).id}")
    page.submit("Reject", {"$reason": "first"})
    again = page.submit("Reject", {"$reason": "second"})
    assert (again.status, "is completed already" in again.text, again.texts("//blockquote")) == (409, True, ["first"])


def test_a_decision_about_a_task_that_has_changed_is_asked_for_again(memory, visit):
    memory.deploy(NOTE)
    task = start_task(memory)
    page = visit(ALICE).open(f"/tasks/{task.id}")
    memory.tasks.comment(task.id, "wait for the invoice", actor=SUE)
    page = page.submit("Complete", {"note": "mine"})
    assert (page.status, "has changed" in page.text, "wait for the invoice" in page.text) == (409, True, True)
    page.submit("Complete")
    assert memory.tasks.get(task.id).submitted == {"note": "mine"}


def test_whoever_loses_a_task_can_still_copy_what_they_typed(memory, visit):
    memory.deploy(review())
    memory.tasks.define_contract("review", Command("reject", needs_reason=True))
    task = start_task(memory)
    page = visit(ALICE).open(f"/tasks/{task.id}")
    memory.tasks.claim(task.id, BOB)
    page = page.submit("Reject", {"$reason": "an hour's work"})
    assert (page.status, "Reason: an hour's work" in page.text, "is with bob" in page.text) == (409, True, True)


def test_a_failed_step_keeps_the_form_and_tells_only_operators_why(memory, visit):
    @memory.handler("book")
    def book(ctx):
        raise ValueError("account 4711 is closed")

    note = f"<extensionElements>{form_data(form_field('note'))}</extensionElements>"
    memory.deploy(model(line(user_task("review", body=note), service("book"))))
    path = f"/tasks/{start_task(memory).id}"
    page = visit(ALICE).open(path).submit("Complete", {"note": "kept"})
    assert (page.status, page.values("Complete")["note"], "4711" in page.text) == (422, "kept", False)
    assert "4711" in visit().open(path).submit("Complete").text
