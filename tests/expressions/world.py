"""A small `Environment`: two scopes of variables, and a record of what was asked of it."""

from datetime import UTC, datetime

from bpmnkit.expressions import compile_juel
from bpmnkit.limits import Limits
from bpmnkit.model.expression import MISSING, Place

NOW = datetime(2030, 1, 7, 9, tzinfo=UTC)


class World:
    def __init__(self, variables=None, *, objects=None, task=None, result=None, now=NOW, limits=None, languages=None):
        self.variables, self.locals = dict(variables or {}), {}
        self.objects, self.languages = objects or {}, languages or {}
        self.task, self.result, self.now, self.limits = task, result, now, limits or Limits()
        self.user, self.business_key = "carol", "key-1"
        self.loaded, self.invoked = set(), []

    @property
    def place(self):
        return Place(
            instance_id="i-1",
            execution_id="e-1",
            definition_id="d-1",
            process="main",
            business_key=self.business_key,
            started_by="sam",
            element_id="step",
            element_name="Step",
        )

    def get(self, name, local=False):
        self.loaded.add(name)
        return self.locals.get(name, MISSING if local else self.variables.get(name, MISSING))

    def set(self, name, value, local=False):
        self._scope(name, local)[name] = value

    def remove(self, name, local=False):
        self._scope(name, local).pop(name, None)

    def _scope(self, name, local):
        return self.locals if local or name in self.locals else self.variables

    def names(self, local=False):
        return list(self.locals if local else self.variables | self.locals)

    def set_business_key(self, key):
        self.business_key = key

    def exposed(self, name):
        return self.objects.get(name, MISSING)

    def invoke(self, label, function, arguments):
        self.invoked.append(label)
        return function(*arguments)

    def language(self, name):
        return self.languages.get(name)

    def evaluate(self, text):
        return compile_juel(text)(self)
