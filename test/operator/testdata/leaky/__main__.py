"""Shows its variables, and is careless with its secrets."""

import os

import pulumi

config = pulumi.Config()
names = ["S_WHOLE", "S_REF", "PULUMI_ACCESS_TOKEN"]
secrets = " ".join([*(os.environ[name] for name in names), config.require("token")])
print("leaking", secrets)
if config.get_bool("crash"):
    raise RuntimeError(f"crashing with {secrets}")

pulumi.export("plain env", {k: v for k, v in os.environ.items() if k.startswith("T_")})
pulumi.export("nested", {"inner": [config.require_secret("token")]})
pulumi.export("unmarked", [os.environ["S_REF"]])
pulumi.export("text", "<text>")
pulumi.export("dotted", config.require("a.b"))
