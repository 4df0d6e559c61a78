"""Every component provider of the suite."""

import sys
from pathlib import Path

import pulumi
import pulumi.provider


def simple(component, name, inputs):
    value = pulumi.Output.from_input(inputs["value"])
    options = pulumi.ResourceOptions(parent=component, version="2.0.0")
    pulumi.CustomResource("simple:index:Resource", f"{name}-child", {"value": value.apply(lambda v: not v)}, options)
    return {"value": value}


def wrapper(component, name, _):
    options = pulumi.ResourceOptions(parent=component, version="59.0.0")
    pulumi.ComponentResource("failingcomponent:index:Component", f"{name}-inner", {}, options, remote=True)
    return {}


def builtin_info(*_):
    return {"stack": pulumi.get_stack(), "project": pulumi.get_project(), "organization": pulumi.get_organization()}


BODIES = {"Simple": simple, "Wrapper": wrapper, "BuiltinInfo": builtin_info}


class Components(pulumi.provider.Provider):
    def construct(self, name, resource_type, inputs, options=None):
        component = pulumi.ComponentResource(resource_type, name, inputs, options)
        outputs = BODIES[resource_type.rpartition(":")[2]](component, name, inputs)
        component.register_outputs(outputs)
        return pulumi.provider.ConstructResult(component.urn, outputs)


SCHEMA = Path(__file__).with_name("schema.json").read_text()
pulumi.provider.main(Components("PLUGIN_VERSION", SCHEMA), sys.argv[1:])
