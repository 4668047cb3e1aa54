"""The stack in which admitctl tries an update out."""

import base64
from dataclasses import dataclass

from aws.cloudformation import Json, Stack
from aws.stack_api import ApiError, Reply
from harness import Function, FunctionError


@dataclass
class Candidate:
    name: str
    stack: Stack
    outputs: dict[str, str]
    functions: dict[str, Function]
    """By their names in Lambda."""
    status: str = "CREATE_COMPLETE"

    def describe(self) -> Json:
        parameters = self.stack.parameters.items()
        description = {
            "StackName": self.name,
            "StackStatus": self.status,
            "Parameters": [{"ParameterKey": k, "ParameterValue": v} for k, v in parameters],
            "Outputs": [{"OutputKey": k, "OutputValue": v} for k, v in self.outputs.items()],
        }
        return {"Stacks": [description]}

    def invoke(self, name: str, event: bytes) -> Reply:
        if name not in self.functions:
            raise ApiError("ResourceNotFoundException", f"Function not found: {name}")
        function, headers = self.functions[name], {}
        try:
            payload = function.invoke(event)
        except FunctionError:
            payload = {"errorType": "Runtime.ExitError"}
            headers["X-Amz-Function-Error"] = "Unhandled"
        tail = base64.b64encode(function.output()[-4096:].encode()).decode()
        return payload, headers | {"X-Amz-Log-Result": tail}

    def stop(self) -> None:
        for function in self.functions.values():
            function.stop()
