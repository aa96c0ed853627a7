"""The round in fedmarker's wire format, with updates as packed and optionally masked int32 sums."""

import hashlib
from collections.abc import Sequence

import numpy as np

from fedmarker.federation.sums import PackedSums, pack, total
from fedmarker.federation.transport import Transport
from fedmarker.federation.wire import Array, Message, decode, encode
from fedmarker.privacy.masks import Masker, public_key
from rounds.work import Round, Weights, update

SCALE = np.float32(1 << 24)


class Request(Message):
    weights: Array
    masked: bool


def site_names(sites: int) -> list[str]:
    return [f"site-{number}" for number in range(sites)]


class Site:
    """Stands in for a hospital's `Node`. Its keys follow from its name: nothing here is secret."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        keys = {site: hashlib.sha256(site.encode()).digest() for site in names}
        self._masker = Masker(name, keys[name], {site: public_key(keys[site]) for site in names})
        self._number = names.index(name)

    def handle(self, content: bytes) -> bytes:
        request = decode(content, Request)
        packed = pack([((update(request.weights, self._number) * SCALE).astype(np.int32),)])
        if request.masked:
            packed = self._masker.mask(packed, hashlib.sha256(content).digest())
        return encode(packed)


def summing_round(transport: Transport, sites: int, *, masked: bool) -> Round:
    def one_round(weights: Weights) -> Weights:
        request = encode(Request(weights=weights, masked=masked))
        replies = transport.exchange(dict.fromkeys(site_names(sites), request))
        ((summed,),) = total([decode(replies.pop(site), PackedSums) for site in list(replies)])
        return summed.astype(np.float32) / SCALE

    return one_round
