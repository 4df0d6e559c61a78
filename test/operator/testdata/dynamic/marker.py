"""A provider in a module of its own, so that its deletes need this file."""

import pathlib

from pulumi import dynamic


class Provider(dynamic.ResourceProvider):
    def create(self, props):
        pathlib.Path(props["path"]).touch()
        return dynamic.CreateResult(props["path"], props)

    def delete(self, id_, props):
        pathlib.Path(id_).unlink()
