"""Run another Pulumi program, in any language, as a component of this one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

__all__ = ["Program"]


class Program(pulumi.ComponentResource):
    """An unedited Pulumi program whose resources are part of this stack.

    :param source: A folder, a git repository, an archive or an OCI artifact.
        A relative path starts from the calling program.
    :param config: All the config that the program sees.
    """

    outputs: pulumi.Output[Mapping[str, Any]]
    """The program's exports."""

    revision: pulumi.Output[str]
    """The commit or the content digest that the source resolved to."""

    secret_outputs: pulumi.Output[Sequence[str]]
    """The names of the exports that are secret. `outputs` is secret if any is."""

    def __init__(
        self,
        resource_name: str,
        source: pulumi.Input[str],
        config: pulumi.Input[Mapping[str, Any]] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        # Naming the outputs among the inputs is how a remote component gets them as attributes.
        inputs = {"source": source, "config": config, "outputs": None, "revision": None, "secret_outputs": None}
        inputs["exportNames"] = inputs["knownOutputs"] = None
        super().__init__("stackyard:index:Program", resource_name, inputs, opts, remote=True)

    def output(self, name: str) -> pulumi.Output[Any]:
        """One of the program's exports, secret only if that export is. It fails if there is none of that name."""
        # In a preview, one unknown export makes all of outputs unknown.
        from_all = self.outputs.apply(lambda outputs: outputs.get(name))
        value: pulumi.Output[Any] = vars(self)["knownOutputs"].apply(lambda known: known.get(name, from_all))

        def choose(names: Sequence[str], secrets: Sequence[str]) -> pulumi.Output[Any]:
            # A * means that the program may have more exports than it gave, as in a preview.
            if name not in names and "*" not in names:
                raise pulumi.RunError(f"the sub-program has no export {name}. It has: {', '.join(names) or 'none'}")
            return value if name in secrets else pulumi.Output.unsecret(value)

        return pulumi.Output.all(vars(self)["exportNames"], self.secret_outputs).apply(lambda both: choose(*both))

    def translate_output_property(self, prop: str) -> str:
        return "secret_outputs" if prop == "secretOutputs" else prop
