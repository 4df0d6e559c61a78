"""The File resource of the provider that is built into Stackyard."""

import pulumi


class File(pulumi.CustomResource):
    """A file on this machine."""

    absolute_path: pulumi.Output[str]

    def __init__(self, name: str, path: pulumi.Input[str], content: pulumi.Input[str]) -> None:
        super().__init__("stackyard:index:File", name, {"path": path, "content": content, "absolute_path": None})

    def translate_output_property(self, prop: str) -> str:
        return "absolute_path" if prop == "absolutePath" else prop
