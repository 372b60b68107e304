"""The part of TensorFlow's protobuf schema that a frozen graph uses, in a private pool."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any
"""Its class is made at run time, so a type checker knows nothing of its fields."""

# In the order of their numbers.
DATA_TYPES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8
QINT32 BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64"""
REFERENCE_OFFSET = 100

# Each field is `name:number:type`, with `*` if it repeats. A map is a list of entries.
_MESSAGES = {
    "GraphDef": "node:1:NodeDef* library:2:Library versions:4:Versions",
    "Versions": "producer:1:int32",
    "NodeDef": "name:1:string op:2:string input:3:string* attr:5:AttrEntry*",
    "AttrEntry": "key:1:string value:2:AttrValue",
    "AttrValue": """list:1:ListValue s:2:bytes i:3:int64 f:4:float b:5:bool type:6:DataType
        shape:7:Shape tensor:8:Tensor placeholder:9:string func:10:Callee""",
    "ListValue": "s:2:bytes* i:3:int64* f:4:float* b:5:bool* type:6:DataType* func:9:Callee*",
    "Callee": "name:1:string",
    "Shape": "dim:2:Dim* unknown_rank:3:bool",
    "Dim": "size:1:int64 name:2:string",
    "Tensor": """dtype:1:DataType tensor_shape:2:Shape tensor_content:4:bytes float_val:5:float*
        double_val:6:double* int_val:7:int32* int64_val:10:int64* bool_val:11:bool*
        half_val:13:int32* uint32_val:16:uint32* uint64_val:17:uint64*""",
    "Library": "function:1:FunctionDef*",
    "FunctionDef": "signature:1:Signature node_def:3:NodeDef* ret:4:NameEntry*",
    "Signature": "name:1:string input_arg:2:Argument* output_arg:3:Argument*",
    "Argument": "name:1:string",
    "NameEntry": "key:1:string value:2:string",
}


def _graph_class() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="graph.proto", syntax="proto2")
    enum = file.enum_type.add(name="DataType")
    for number, name in enumerate(DATA_TYPES.split()):
        enum.value.add(name=f"DT_{name}", number=number)
        enum.value.add(name=f"DT_{name}_REF", number=number + REFERENCE_OFFSET)
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, spelled in (field.split(":") for field in fields.split()):
            label, kind = "REPEATED" if "*" in spelled else "OPTIONAL", spelled.rstrip("*")
            typed = {"type": f"TYPE_{kind.upper()}"} if kind.islower() else {"type_name": kind}
            message.field.add(name=name, number=int(number), label=f"LABEL_{label}", **typed)
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("GraphDef"))


GraphDef = _graph_class()
