"""The names that may occur inside a process, whether or not they bear on how it runs."""

from bpmnkit.model import Kind

FOREIGN = ("vendor:", "zeebe:", "stateway:")


def _names(prefix: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names.split())


# What a scope may hold beside its flow nodes.
ACCESSORIES = _names(
    "",
    """
    sequenceFlow association documentation extensionElements auditing monitoring categoryValueRef incoming outgoing
    laneSet textAnnotation group dataObject dataObjectReference dataStoreReference property ioSpecification ioBinding
    dataInputAssociation dataOutputAssociation supportedInterfaceRef supports correlationSubscription resourceRole
    performer humanPerformer potentialOwner multiInstanceLoopCharacteristics standardLoopCharacteristics
    """,
)
_BPMN_ELEMENTS = """
    activationCondition adHocSubProcess assignment cancelEventDefinition childLaneSet compensateEventDefinition
    completionCondition complexBehaviorDefinition complexGateway condition conditionExpression
    conditionalEventDefinition correlationPropertyBinding dataInput dataInputRefs dataOutput dataOutputRefs dataPath
    dataState errorEventDefinition escalationEventDefinition event eventDefinitionRef expression flowNodeRef
    formalExpression from inputDataItem inputSet inputSetRefs lane linkEventDefinition loopCardinality loopCondition
    loopDataInputRef loopDataOutputRef messageEventDefinition operationRef optionalInputRefs optionalOutputRefs
    outputDataItem outputSet outputSetRefs partitionElement rendering resourceAssignmentExpression
    resourceParameterBinding resourceRef script signalEventDefinition source sourceRef target targetRef
    terminateEventDefinition timeCycle timeDate timeDuration timerEventDefinition to transformation
    whileExecutingInputRefs whileExecutingOutputRefs
"""
_BPMN_ATTRIBUTES = """
    activityRef associationDirection attachedToRef behavior calledElement cancelActivity cancelRemainingInstances
    categoryValueRef completionQuantity correlationKeyRef correlationPropertyRef dataObjectRef dataStoreRef default
    definitionalCollaborationRef errorRef escalationRef evaluatesToTypeRef eventGatewayType gatewayDirection id
    implementation inputDataRef instantiate isClosed isCollection isExecutable isForCompensation isImmediate
    isInterrupting isSequential itemSubjectRef language loopMaximum messageRef method name noneBehaviorEventRef
    oneBehaviorEventRef operationRef ordering outputDataRef parallelMultiple parameterRef partitionElementRef
    processType scriptFormat signalRef sourceRef startQuantity targetRef testBefore textFormat triggeredByEvent
    waitForCompletion
"""
_CAMUNDA_ELEMENTS = """
    connector connectorId constraint entry errorEventDefinition executionListener expression failedJobRetryTimeCycle
    field formData formField formProperty in inputOutput inputParameter ioMapping list map null out
    outputParameter potentialStarter properties property script string taskListener validation value
"""
_CAMUNDA_ATTRIBUTES = """
    assignee async asyncAfter asyncBefore calledElementBinding calledElementTenantId calledElementVersion
    calledElementVersionTag candidateGroups candidateStarterGroups candidateStarterUsers candidateUsers caseBinding
    caseRef caseTenantId caseVersion class collection decisionRef decisionRefBinding decisionRefTenantId
    decisionRefVersion decisionRefVersionTag delegateExpression dueDate elementVariable errorCodeVariable errorMessage
    errorMessageVariable escalationCodeVariable exclusive expression followUpDate formHandlerClass formKey formRef
    formRefBinding formRefVersion historyTimeToLive initiator isStartableInTasklist jobPriority mapDecisionResult
    modelerTemplate modelerTemplateVersion priority resource resultVariable resultVariableName taskPriority topic type
    variableEvents variableMappingClass variableMappingDelegateExpression variableName versionTag
"""

ELEMENTS = ACCESSORIES.union(
    (kind.value for kind in Kind if kind is not Kind.EVENT_SUBPROCESS),
    _names("", _BPMN_ELEMENTS),
    _names("camunda:", _CAMUNDA_ELEMENTS),
    _names("bpmnkit:", "formSchema ioMapping"),
)
ATTRIBUTES = _names("", _BPMN_ATTRIBUTES).union(
    _names("camunda:", _CAMUNDA_ATTRIBUTES), _names("bpmnkit:", "outputCollection outputElement maxActive")
)
