"""A database's settings, as a file on this machine."""

import pulumi

config = pulumi.Config()
name, port = config.require("name"), config.require_int("port")

pulumi.CustomResource("stackyard:index:File", "settings", {"path": f"{name}.conf", "content": f"port = {port}\n"})

pulumi.export("url", f"postgres://localhost:{port}/{name}")
