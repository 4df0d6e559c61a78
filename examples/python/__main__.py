"""A web page, as a file on this machine."""

import pulumi
from file import File

title = pulumi.Config().require("title")
page = File("page", path="index.html", content=f"<!doctype html>\n<h1>{title}</h1>\n")

pulumi.export("page", page.absolute_path)
