import marker
import pulumi
from pulumi import dynamic


class Marker(dynamic.Resource):
    pass


Marker(marker.Provider(), "marker", {"path": pulumi.Config().require("path")})
