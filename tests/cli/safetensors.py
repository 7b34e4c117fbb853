"""The safetensors format, for fp32 and bf16 tensors of up to two dimensions as nested lists."""

import json
import struct

BYTES = {"F32": 4, "BF16": 2}


def encode(tensors, dtype="BF16"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        is_matrix = isinstance(tensor[0], list)
        values = sum(tensor, []) if is_matrix else tensor
        own = b"".join(struct.pack("<f", value)[-BYTES[dtype] :] for value in values)
        shape = [len(tensor), len(tensor[0])] if is_matrix else [len(tensor)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(own)]}
        data += own
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def decode(content):
    """Each tensor's dtype, shape and flat values."""
    start = 8 + struct.unpack_from("<Q", content)[0]
    tensors = {}
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__":
            size = BYTES[entry["dtype"]]
            elements = (content[start + at : start + at + size] for at in range(*entry["data_offsets"], size))
            values = [struct.unpack("<f", element.rjust(4, b"\0"))[0] for element in elements]
            tensors[name] = entry["dtype"], entry["shape"], values
    return tensors
