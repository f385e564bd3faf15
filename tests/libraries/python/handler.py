"""Jobs as they are written for CPython. The input names one, and its result must be the same there and in a host."""


def run(ctx):
    return next(vars(module)[ctx.input] for module in modules() if ctx.input in vars(module))()


def modules():
    """One at a time, since CPython takes seconds to import them all."""
    from cases import documents, files, system

    yield from (system, files, documents)
    from cases import clients, sockets

    yield from (sockets, clients)
    from cases import cloud, databases, refusals

    yield from (cloud, databases, refusals)
