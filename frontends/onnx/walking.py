"""The structure of ONNX's graphs: their order, their subgraphs and their tensors."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from ...support.errors import ModelError


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def operator_of(node: NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if domain_of(node.domain) else node.op_type


def name_of(node: NodeProto) -> str:
    return node.name or next(iter(node.output), node.op_type)


def needed(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[NodeProto]:
    """The nodes on which the outputs depend, each after those that it reads.

    The specification asks for that order, but some tools do not keep it. Where a file does, its own
    order stays.
    """
    sorter = TopologicalSorter(_sources(nodes, outputs))
    try:
        sorter.prepare()
    except CycleError as error:
        cycle: list[int] = error.args[1]
        name = name_of(nodes[cycle[0]])
        raise ModelError(f"the graph has a cycle: node {name!r} needs its own result") from None
    ordered, ready = list[NodeProto](), list[int]()
    while sorter.is_active():
        for position in sorter.get_ready():
            heapq.heappush(ready, position)
        sorter.done(first := heapq.heappop(ready))
        ordered.append(nodes[first])
    return ordered


def _sources(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> dict[int, list[int]]:
    """For each node that the outputs need, those that it reads. Nodes go by their positions."""
    makers: defaultdict[str, list[int]] = defaultdict(list)
    for position, node in enumerate(nodes):
        for name in filter(None, node.output):
            makers[name].append(position)

    def makers_of(names: Iterable[str]) -> Iterator[int]:
        for name in names:
            if len(makers[name]) > 1:
                raise ModelError(f"tensor {name!r} is defined twice")
            yield from makers[name]

    sources, pending = dict[int, list[int]](), list(makers_of(outputs))
    while pending:
        if (position := pending.pop()) not in sources:
            sources[position] = list(makers_of(reads(nodes[position])))
            pending += sources[position]
    return sources


def reads(node: NodeProto) -> list[str]:
    """Its inputs, and every name that its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in _subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        own.update(name for inner in graph.node for name in inner.output)
        used = [output.name for output in graph.output]
        used += [name for inner in graph.node for name in reads(inner)]
        names += [name for name in used if name not in own]
    return names


def with_nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in _subgraphs(node):
            yield from with_nested(graph.node)


def stored_tensors(model: ModelProto) -> list[TensorProto]:
    """Initializers and attributes, in subgraphs and functions too."""
    in_functions = (node for function in model.functions for node in function.node)
    attributes = [a for n in with_nested([*model.graph.node, *in_functions]) for a in n.attribute]
    attributes += [a for function in model.functions for a in function.attribute_proto]
    graphs = [model.graph, *(a.g for a in attributes if a.HasField("g"))]
    sparse = [a.sparse_tensor for a in attributes if a.HasField("sparse_tensor")]
    sparse += [tensor for graph in graphs for tensor in graph.sparse_initializer]
    return [
        *(tensor for graph in graphs for tensor in graph.initializer),
        *(a.t for a in attributes if a.HasField("t")),
        *(tensor for a in attributes for tensor in a.tensors),
        *(part for tensor in sparse for part in (tensor.values, tensor.indices)),
    ]


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]
