"""The parts of Gateway API v1 that this controller reads and writes.

Fields typed `Any` are features that we lack, declared so that their use can be refused.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from informers import Condition, LabelSelector, Resource, Struct, field

GROUP = "gateway.networking.k8s.io"
API = f"{GROUP}/v1"


class Reference(Struct):
    """Names another object. What an absent group or kind means depends on where it is used."""

    name: str
    group: str | None = None
    kind: str | None = None
    namespace: str | None = None


class GatewayClassSpec(Struct):
    controller_name: str
    description: str = ""
    parameters_ref: Reference | None = None


class SupportedFeature(Struct):
    name: str


class GatewayClassStatus(Struct):
    conditions: Sequence[Condition] = ()
    supported_features: Sequence[SupportedFeature] = ()


class GatewayClass(Resource, api=API, scope="Cluster"):
    """Hands Gateways to the controller that it names."""

    spec: GatewayClassSpec
    status: GatewayClassStatus = GatewayClassStatus()


class RouteKind(Struct):
    kind: str
    group: str = GROUP


class RouteNamespaces(Struct):
    from_: str = field(name="from", default="Same")
    selector: LabelSelector | None = None


class AllowedRoutes(Struct):
    namespaces: RouteNamespaces = RouteNamespaces()
    kinds: Sequence[RouteKind] = ()


class ListenerTLS(Struct):
    mode: str = "Terminate"
    certificate_refs: Sequence[Reference] = ()


class Listener(Struct):
    name: str
    port: int
    protocol: str
    hostname: str = ""
    tls: ListenerTLS = ListenerTLS()
    allowed_routes: AllowedRoutes = AllowedRoutes()


class GatewayAddress(Struct):
    type: str = "IPAddress"
    value: str = ""


class Infrastructure(Struct):
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    parameters_ref: Reference | None = None


class GatewaySpec(Struct):
    gateway_class_name: str
    listeners: Sequence[Listener] = ()
    addresses: Sequence[GatewayAddress] = ()
    infrastructure: Infrastructure = Infrastructure()
    tls: Any = None


class ListenerStatus(Struct):
    name: str
    supported_kinds: Sequence[RouteKind] = ()
    attached_routes: int = 0
    conditions: Sequence[Condition] = ()


class GatewayStatus(Struct):
    addresses: Sequence[GatewayAddress] = ()
    conditions: Sequence[Condition] = ()
    listeners: Sequence[ListenerStatus] = ()


class Gateway(Resource, api=API):
    """A set of listeners at one address."""

    spec: GatewaySpec
    status: GatewayStatus = GatewayStatus()


class ParentReference(Reference):
    section_name: str | None = None
    port: int | None = None


class PathMatch(Struct):
    type: str = "PathPrefix"
    value: str = "/"


class ValueMatch(Struct):
    name: str
    value: str
    type: str = "Exact"


class RouteMatch(Struct):
    path: PathMatch = PathMatch()
    method: str | None = None
    headers: Sequence[ValueMatch] = ()
    query_params: Sequence[ValueMatch] = ()


class Header(Struct):
    name: str
    value: str


class HeaderModifier(Struct):
    set: Sequence[Header] = ()
    add: Sequence[Header] = ()
    remove: Sequence[str] = ()


class PathModifier(Struct):
    type: str
    replace_full_path: str | None = None
    replace_prefix_match: str | None = None


class RequestRedirect(Struct):
    scheme: str | None = None
    hostname: str | None = None
    port: int | None = None
    path: PathModifier | None = None
    status_code: int = 302


class URLRewrite(Struct):
    hostname: str | None = None
    path: PathModifier | None = None


class ServiceReference(Reference):
    port: int | None = None


class Fraction(Struct):
    numerator: int
    denominator: int = 100


class RequestMirror(Struct):
    backend_ref: ServiceReference
    percent: int | None = None
    fraction: Fraction | None = None


class CORSFilter(Struct):
    allow_origins: Sequence[str] = ()
    allow_methods: Sequence[str] = ()
    allow_headers: Sequence[str] = ()
    expose_headers: Sequence[str] = ()
    allow_credentials: bool = False
    max_age: int = 5


class RouteFilter(Struct):
    type: str
    request_header_modifier: HeaderModifier | None = None
    response_header_modifier: HeaderModifier | None = None
    request_redirect: RequestRedirect | None = None
    url_rewrite: URLRewrite | None = None
    request_mirror: RequestMirror | None = None
    cors: CORSFilter | None = None


class BackendReference(ServiceReference):
    weight: int = 1
    filters: Sequence[RouteFilter] = ()


class RouteRule(Struct):
    matches: Sequence[RouteMatch] = ()
    filters: Sequence[RouteFilter] = ()
    backend_refs: Sequence[BackendReference] = ()
    timeouts: Any = None  # A stricter type would narrow the CRD that 0.1.0 installed.
    retry: Any = None
    session_persistence: Any = None


class HTTPRouteSpec(Struct):
    parent_refs: Sequence[ParentReference] = ()
    hostnames: Sequence[str] = ()
    rules: Sequence[RouteRule] = ()


class RouteParentStatus(Struct):
    parent_ref: ParentReference
    controller_name: str
    conditions: Sequence[Condition] = ()


class HTTPRouteStatus(Struct):
    parents: Sequence[RouteParentStatus] = ()


class HTTPRoute(Resource, api=API):
    """Rules that send a Gateway's requests to Services."""

    spec: HTTPRouteSpec
    status: HTTPRouteStatus = HTTPRouteStatus()


class GrantFrom(Struct):
    group: str
    kind: str
    namespace: str


class GrantTo(Struct):
    group: str
    kind: str
    name: str | None = None


class ReferenceGrantSpec(Struct):
    from_: Sequence[GrantFrom] = field(name="from", default=())
    to: Sequence[GrantTo] = ()


class ReferenceGrant(Resource, api=API):
    """Lets other namespaces refer to objects in its own."""

    spec: ReferenceGrantSpec


class PolicyTarget(Struct):
    group: str
    kind: str
    name: str
    section_name: str | None = None


class SubjectAltName(Struct):
    type: str
    hostname: str | None = None
    uri: str | None = None


class PolicyValidation(Struct):
    hostname: str = ""
    ca_certificate_refs: Sequence[Reference] = ()
    well_known: str | None = field(name="wellKnownCACertificates", default=None)
    subject_alt_names: Sequence[SubjectAltName] = ()


class BackendTLSPolicySpec(Struct):
    target_refs: Sequence[PolicyTarget] = ()
    validation: PolicyValidation = PolicyValidation()
    options: Mapping[str, str] = {}


class AncestorStatus(Struct):
    ancestor_ref: ParentReference
    controller_name: str
    conditions: Sequence[Condition] = ()


class PolicyStatus(Struct):
    ancestors: Sequence[AncestorStatus] = ()


class BackendTLSPolicy(Resource, api=API):
    """Asks for TLS to Services, and says how to verify them."""

    spec: BackendTLSPolicySpec
    status: PolicyStatus = PolicyStatus()


class AuthorityData(Struct):
    pem: str = field(name="ca.crt", default="")


class AuthorityMap(Resource, api="v1", kind="ConfigMap"):
    """A ConfigMap, of which the cache keeps only the CA certificates."""

    data: AuthorityData = AuthorityData()


KINDS = (GatewayClass, Gateway, HTTPRoute, ReferenceGrant, BackendTLSPolicy)
