"""Every policy pack of the suite. The suite dictates the names, descriptions and messages."""

import json

import pulumi
import pulumi_policy as policy

NAME = "PLUGIN_NAME"
SIMPLE = "simple:index:Resource"
ADVISORY, MANDATORY = policy.EnforcementLevel.ADVISORY, policy.EnforcementLevel.MANDATORY
FLAG = {"type": "boolean"}


def rule(name, description, level, breaks, message=None, schema=None):
    """Reports each simple resource that `breaks` is true of."""

    def validate(args, report):
        if args.resource_type == SIMPLE and breaks(args):
            report((message or "Property was {}").format(json.dumps(args.props["value"])))

    return policy.ResourceValidationPolicy(name, description, validate, level, schema)


def count(args, report):
    if sum(resource.resource_type == SIMPLE for resource in args.resources) > 1:
        report(f"Found an extra {SIMPLE}")


def fix(args):
    wanted = args.get_config()["value"]
    return {"value": wanted} if args.resource_type == SIMPLE and args.props["value"] != wanted else None


def stack_config():
    wanted = pulumi.Config().require("value")
    return [rule(f"validate-{wanted}", f"Verifies property is {wanted}", MANDATORY, lambda a: differs(a, wanted))]


def differs(args, text):
    return json.dumps(args.props["value"]) != text


def metadata():
    """Each policy reports one resource, and only if the engine has told it what that resource has."""
    shows = {
        "name-type-urn-props": lambda a: a.name == "identity" and a.urn.endswith("::identity") and a.props["value"],
        "protect": lambda a: a.opts.protect,
        "ignore-changes": lambda a: a.opts.ignore_changes == ["value"],
        "delete-before-replace": lambda a: a.opts.delete_before_replace,
        "additional-secret-outputs": lambda a: a.opts.additional_secret_outputs == ["value"],
        "custom-timeouts": lambda a: a.opts.custom_timeouts.create_seconds == 300,
        "provider": lambda a: a.provider.name == "prov",
        "parent": lambda a: (a.opts.parent or "").endswith("::parent"),
    }

    def on_stack(name, shown):
        def validate(args, report):
            for resource in filter(shown, args.resources):
                report(name, resource.urn)

        return policy.StackValidationPolicy(name, name, validate, ADVISORY)

    return [rule(name, name, ADVISORY, shown) for name, shown in shows.items()] + [
        on_stack("dependencies", lambda r: r.name == "dependsOn" and r.dependencies),
        on_stack("property-dependencies", lambda r: r.property_dependencies.get("value")),
    ]


PACKS = {
    "analyze-stack": lambda: [
        policy.StackValidationPolicy("stack-size", f"Stack must contain at most one {SIMPLE}", count, MANDATORY)
    ],
    "config": lambda: [
        rule("allowed", "Verifies properties", MANDATORY, lambda a: a.props["value"] != a.get_config()["value"])
    ],
    "config-schema": lambda: [
        rule(
            "validator",
            "Verifies property matches config",
            ADVISORY,
            lambda a: a.name in a.get_config()["names"] and a.props["value"] != a.get_config()["value"],
            schema=policy.PolicyConfigSchema(
                {"value": FLAG, "names": {"type": "array", "items": {"type": "string"}, "minItems": 1}},
                ["value", "names"],
            ),
        )
    ],
    "dryrun": lambda: [
        rule(
            "dry",
            "Verifies properties are true on dryrun",
            MANDATORY,
            lambda a: pulumi.runtime.is_dry_run() and not a.props["value"],
            "This is a test error",
        )
    ],
    "enforcement-config": lambda: [rule("false", "Verifies property is false", ADVISORY, lambda a: a.props["value"])],
    "invalid": lambda: [rule("all", "Has a name that is reserved", ADVISORY, lambda _: False)],
    "remediate": lambda: [
        policy.ResourceValidationPolicy(
            "fixup", "Sets the value", remediate=fix, enforcement_level=policy.EnforcementLevel.REMEDIATE
        )
    ],
    "resource-metadata": metadata,
    "simple": lambda: [
        rule(
            "truthiness", "Verifies properties are true", ADVISORY, lambda a: a.props["value"], "This is a test warning"
        ),
        rule(
            "falsiness",
            "Verifies properties are false",
            MANDATORY,
            lambda a: not a.props["value"],
            "This is a test error",
        ),
    ],
    "stack-config": stack_config,
    "stack-tags": lambda: [
        rule(
            "allowed",
            "Verifies property equals the stack tag value",
            MANDATORY,
            lambda a: differs(a, a.stack_tags["value"]),
        )
    ],
    "unknowns": lambda: [rule("report", "Tells the value", ADVISORY, lambda _: True, "value is {}")],
}

policy.PolicyPack(NAME, PACKS[NAME]())
