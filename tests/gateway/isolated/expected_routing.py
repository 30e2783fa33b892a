"""The conformance cases that are only requests: outcome, then "[host]/path [Header:value]..."."""

SAME = "same-namespace"

ROUTING = {
    "simple-same-namespace": {SAME: {"v1": ["/"]}},
    "cross-namespace": {"backend-namespaces": {"web": ["/"]}},
    "exact-path-matching": {
        SAME: {"v1": ["/one"], "v2": ["/two"], 404: ["/", "/one/example", "/two/", "/Two"]}
    },
    "matching": {
        SAME: {
            "v1": ["/", "/example", "/v2example", "/foo/v2/example", "/ Version:one"],
            "v2": ["/v2", "/v2/", "/v2/example", "/ Version:two"],
        }
    },
    "matching-across-routes": {
        SAME: {
            "v1": [
                *("example.com/", "example.com/example", "example.com/example Version:one"),
                *("example.net/example", "example.net/v2"),
            ],
            "v2": ["example.com/v2", "example.com/v2/example", "example.com/ Version:two"],
        }
    },
    "path-match-order": {
        SAME: {
            "v1": ["/match", "/match/prefix/any"],
            "v2": ["/match/exact", "/match/prefix/one/any"],
            "v3": ["/match/exact/one", "/match/any"],
        }
    },
    "header-matching": {
        SAME: {
            "v1": ["/ Version:one", "/ Version:two Color:orange", "/ Color:blue", "/ Color:green"],
            "v2": ["/ Version:two", "/ Version:two Color:blue", "/ Color:red", "/ Color:yellow"],
            404: ["/ Color:orange", "/ Color:purple", "/ Some-Other-Header:one"],
        }
    },
    "listener-hostname-matching": {
        "httproute-listener-hostname-matching": {
            "v1": ["bar.com/"],
            "v2": ["foo.bar.com/"],
            "v3": [
                *("baz.bar.com/", "boo.bar.com/"),
                *("multiple.prefixes.bar.com/", "multiple.prefixes.foo.com/"),
            ],
            404: ["foo.com/", "no.matching.host/"],
        }
    },
    "https-listener": {
        "same-namespace-with-https-listener": {
            "v1": ["example.org/"],
            "v2": ["second-example.org/"],
            404: ["unknown-example.org/"],
        }
    },
    "multiple-gateways": {
        SAME: {"v1": ["/shared"], "v2": ["/"]},
        "all-namespaces": {"v1": ["/shared"], "v3": ["/"]},
    },
    "omitted-backendrefs": {
        SAME: {"v1": ["/forward"], 500: ["/omitted-no-forward", "/empty-no-forward"]}
    },
}

UNRESOLVED = {
    "invalid-backendref-unknown-kind": ("InvalidKind", {500: ["/v2"]}),
    "invalid-nonexistent-backendref": ("BackendNotFound", {500: ["/"]}),
    "invalid-cross-namespace-backend-ref": ("RefNotPermitted", {500: ["/"]}),
    "invalid-reference-grant": ("RefNotPermitted", {500: ["/"]}),
    "partially-invalid-via-invalid-reference-grant": (
        "RefNotPermitted",
        {500: ["/v2"], "app1": ["/"]},
    ),
}


def at(path, hosts):
    return [host + path for host in hosts.split()]


INTERSECTION = {
    "v1": at("/s1", "very.specific.com very.specific.com:1234")
    + at("/s4", "foo.anotherwildcard.io bar.anotherwildcard.io foo.bar.anotherwildcard.io"),
    "v2": at("/s2", "foo.wildcard.io bar.wildcard.io foo.bar.wildcard.io"),
    "v3": at("/s3", "very.specific.com"),
    404: at("/s1", "non.matching.com foo.nonmatchingwildcard.io foo.wildcard.io")
    + at("/s2", "non.matching.com wildcard.io very.specific.com")
    + at("/s3", "non.matching.com foo.specific.com foo.wildcard.io")
    + at("/s4", "anotherwildcard.io foo.wildcard.io very.specific.com")
    + at("/s5", "specific.but.wrong.com wildcard.io")
    + at("/non-matching-prefix", "very.specific.com foo.wildcard.io foo.anotherwildcard.io"),
}
INTERSECTION_ALL = {
    "v2": at("/", "first.com sub.first.com second.com sub.second.com"),
    404: at("/", "third.com sub.third.com"),
}

_OTHER = {"some-other-header": "val"}
_ANOTHER = {"another-header": "another-header-val"}
MODIFIED_HEADERS = {
    "/set Some-Other-Header:val": {**_OTHER, "x-header-set": "set-overwrites-values"},
    "/set Some-Other-Header:val X-Header-Set:some-other-value": {
        **_OTHER,
        "x-header-set": "set-overwrites-values",
    },
    "/add Some-Other-Header:val": {**_OTHER, "x-header-add": "add-appends-values"},
    "/add Some-Other-Header:val X-Header-Add:some-other-value": {
        **_OTHER,
        "x-header-add": "some-other-value,add-appends-values",
    },
    "/remove X-Header-Remove:val": {"x-header-remove": None},
    "/multiple X-Header-Set-2:set-val-2 X-Header-Add-2:add-val-2 X-Header-Remove-2:remove-val-2"
    " Another-Header:another-header-val": {
        **_ANOTHER,
        "x-header-set-1": "header-set-1",
        "x-header-set-2": "header-set-2",
        "x-header-add-1": "header-add-1",
        "x-header-add-2": "add-val-2,header-add-2",
        "x-header-add-3": "header-add-3",
        "x-header-remove-1": None,
        "x-header-remove-2": None,
    },
    "/case-insensitivity x-header-set:original-val-set x-header-add:original-val-add"
    " x-header-remove:original-val-remove Another-Header:another-header-val": {
        **_ANOTHER,
        "x-header-set": "header-set",
        "x-header-add": "original-val-add,header-add",
        "x-header-remove": None,
    },
}
