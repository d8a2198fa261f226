"""What DistributedDataParallel needs to give the result of one process."""

import weakref
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.call import Call

# Every module inside a wrapper, and that wrapper. A module cannot otherwise tell that it has been wrapped.
_WRAPPERS: "weakref.WeakKeyDictionary[nn.Module, weakref.ref[DistributedDataParallel]]" = (
    weakref.WeakKeyDictionary()
)


@dataclass
class Finished:
    """A loss on its way through the wrapper, which averages gradients only after a call of its own."""

    loss: Tensor


class Ranks:
    """The processes that train one model together; without a wrapper, this one alone."""

    def __init__(self, wrapper: DistributedDataParallel | None = None) -> None:
        self._wrapper = wrapper
        self.size = 1 if wrapper is None else dist.get_world_size(wrapper.process_group)

    def mean(self, values: Tensor) -> Tensor:
        if self._wrapper is None:
            return values
        total = values.detach().to(self._wrapper.device, copy=True)
        dist.all_reduce(total, group=self._wrapper.process_group)
        return total / self.size

    def parts(self, call: Call, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        """This rank's terms, scaled so that their mean over the ranks is the term of all instances."""
        if self._wrapper is None or not terms:
            return terms
        counts = call.counts()
        own = torch.stack([counts[name] for name in terms]).double()
        shares = dict(zip(terms, (own / self.mean(own).to(own)).nan_to_num(0), strict=True))
        program = call.setting.program
        for each in program.constraints:
            if each.name in terms and each.reduce == "sum":
                is_repeated = not any(name in program.inputs for name in each.reads)
                shares[each.name] = own.new_tensor(1 if is_repeated else self.size)
        return {name: term * shares[name].to(term) for name, term in terms.items()}

    def synchronised(self, guided: nn.Module, loss: Tensor) -> Tensor:
        """The same loss, after making sure that its backward pass will average the gradients."""
        wrapper = self._wrapper
        if wrapper is None or getattr(wrapper.module, "_orig_mod", wrapper.module) is not guided:
            return loss
        # Sending buffers again would overwrite those that batch normalisation has saved for that pass.
        wrapper.require_forward_param_sync = False
        return wrapper(Finished(loss))


ALONE = Ranks()


def ranks_of(guided: nn.Module, model: object, laws: nn.Module) -> Ranks:
    if not dist.is_available() or not dist.is_initialized():
        return ALONE
    wrapper = _WRAPPERS[guided]() if guided in _WRAPPERS else None
    if wrapper is None and isinstance(model, nn.Module):
        wrapper = next((each for each in model.modules() if isinstance(each, DistributedDataParallel)), None)
        if wrapper is not None and any(each.requires_grad for each in laws.parameters()):
            raise InputError(
                "only the model is inside DistributedDataParallel, so each process would learn its own "
                "`param`s; wrap what `attach` returns"
            )
    return Ranks(wrapper)


def _note_wrapper(parent: nn.Module, _name: str, child: nn.Module | None) -> None:
    if isinstance(parent, DistributedDataParallel) and child is not None:
        _WRAPPERS.update(dict.fromkeys(child.modules(), weakref.ref(parent)))


nn.modules.module.register_module_module_registration_hook(_note_wrapper)
