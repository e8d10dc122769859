"""Training and evaluation modes of a module that has frozen submodules."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from torch import nn


def set_frozen_to_eval(module: nn.Module) -> None:
    """Puts each submodule whose parameters all have `requires_grad=False` in evaluation mode."""
    for submodule in module.modules():
        if {parameter.requires_grad for parameter in submodule.parameters()} == {False}:
            submodule.eval()


def find_eval_submodules(module: nn.Module) -> list[nn.Module]:
    return [submodule for submodule in module.modules() if not submodule.training]


def set_mode(module: nn.Module, training: bool, eval_submodules: Iterable[nn.Module]) -> None:
    """Like `module.train(training)`, except that `eval_submodules` stay in evaluation mode."""
    module.train(training)
    for submodule in eval_submodules:
        submodule.training = False


@contextmanager
def use_eval_mode(module: nn.Module) -> Iterator[None]:
    """On exit, every submodule has its previous mode again."""
    eval_submodules = find_eval_submodules(module)
    module.eval()
    try:
        yield
    finally:
        set_mode(module, True, eval_submodules)
