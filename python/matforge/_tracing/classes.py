"""Copies of the user's classes and of their instances, whose members are entered when first used."""

from __future__ import annotations

import abc
import functools
import typing
from collections import OrderedDict
from dataclasses import dataclass, field
from types import BuiltinFunctionType, GetSetDescriptorType, MemberDescriptorType, WrapperDescriptorType
from typing import TYPE_CHECKING, Any

from . import library
from .program import MISSING, Place

if TYPE_CHECKING:
    from .world import World

BASES = (object, tuple, list, dict, OrderedDict, abc.ABC, typing.Generic, typing.Protocol)
"""The standard classes that a copied class may derive from, beside those of collections.abc."""

LEFT_OUT = frozenset(
    ["__dict__", "__weakref__", "__slots__", "__init_subclass__", "__abstractmethods__", "_abc_impl"]
)


@dataclass
class Instance:
    real: Any
    copy: Any
    place: Place
    is_argument: bool
    loaded: dict[str, Any] = field(default_factory=dict)
    """What each attribute was when it was first used, or `MISSING`."""


class _Member:
    """Stands for a member of a class until it is used."""

    def __init__(self, classes: Classes, owner: type, name: str) -> None:
        self.classes, self.owner, self.name, self.copy = classes, owner, name, MISSING

    def load(self, through: type) -> Any:
        world = self.classes.world
        program = world.program
        for subclass in self.classes.originals.get(through, self.owner).__mro__:
            if subclass is self.owner:
                break
            # Only `super()` gets past one that has the name.
            if self.name not in vars(subclass):
                self.classes.member(subclass, self.name, MISSING)
        if self.copy is MISSING:
            real = vars(self.owner)[self.name]
            if isinstance(real, staticmethod | classmethod | property | functools.cached_property):
                program.expect("is", self.classes.place(self.owner, self.name).ref, real)
                self.copy = self._rebuild(real)
            else:
                self.copy = self.classes.member(self.owner, self.name, real)
        return self.copy

    def _rebuild(self, real: Any) -> Any:
        def enter(function: Any) -> Any:
            return self.classes.world.enter_constant(function, self.name)

        if isinstance(real, property):
            return property(enter(real.fget), enter(real.fset), enter(real.fdel))
        if isinstance(real, functools.cached_property):
            copy = functools.cached_property(enter(real.func))
            copy.attrname = real.attrname
            return copy
        return type(real)(enter(real.__func__))

    def __get__(self, instance: Any, through: type) -> Any:
        member = self.load(through)
        bind = getattr(type(member), "__get__", None)
        return bind(member, instance, through) if bind else member


class _DataMember(_Member):
    def __set__(self, instance: Any, value: Any) -> None:
        self.load(type(instance)).__set__(instance, value)

    def __delete__(self, instance: Any) -> None:
        self.load(type(instance)).__delete__(instance)


def is_slot(kind: type, name: str) -> bool:
    found = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    return type(found) is MemberDescriptorType


def _is_users(kind: type) -> bool:
    """Whether a class is written in Python, outside the libraries."""
    members = vars(kind)
    is_native = type(members.get("__new__")) is BuiltinFunctionType or any(
        type(member) is WrapperDescriptorType and member.__objclass__ is kind for member in members.values()
    )
    # `make_dataclass` and `namedtuple` may name the module that they are in.
    is_generated = "__dataclass_fields__" in members or "_fields" in members
    is_outside = not library.is_library(str(kind.__module__)) or is_generated
    return is_outside and not is_native and "__getattribute__" not in members


class Classes:
    def __init__(self, world: World) -> None:
        self.world = world
        self.originals: dict[type, type] = {}
        self.members: dict[type, dict[str, Any]] = {}
        """What each copied class held when it was made."""
        self.instances: dict[int, Instance] = {}
        self._copies: dict[type, type] = {}

    def can_copy(self, kind: type) -> bool:
        return _is_users(kind) and all(
            _is_users(base) or base in BASES or base.__module__ == "collections.abc" for base in kind.__mro__
        )

    def place(self, owner: type, name: str) -> Place:
        program = self.world.program
        members = program.constant(_members(owner))
        return program.item(members, name, f"{owner.__name__}.{name}")

    def member(self, owner: type, name: str, value: Any) -> Any:
        if value is MISSING and not _is_users(owner):
            return MISSING
        return self.world.enter(value, self.place(owner, name))

    def copy_class(self, kind: type) -> type:
        if not _is_users(kind):
            return kind
        if kind not in self._copies:
            members = {"__qualname__": kind.__qualname__, "__getattribute__": self._hook()}
            for name, member in vars(kind).items():
                if name in LEFT_OUT or type(member) in (MemberDescriptorType, GetSetDescriptorType):
                    continue
                is_descriptor = hasattr(type(member), "__get__")
                if (name.startswith("__") and not is_descriptor) or type(member).__name__ == "_tuplegetter":
                    members[name] = member
                else:
                    members[name] = (_DataMember if hasattr(type(member), "__set__") else _Member)(
                        self, kind, name
                    )
            members.setdefault("__delattr__", _delete)
            bases = tuple(map(self.copy_class, kind.__bases__))
            # The user's metaclass has had its say, and might register the copy somewhere.
            standard = next(meta for meta in type(kind).__mro__ if library.is_library(meta.__module__))
            copy = standard(kind.__name__, bases, members)
            self._copies[kind], self.originals[copy], self.members[copy] = copy, kind, dict(vars(copy))
            self.world.origins[id(copy)] = copy, self.world.program.constant(kind)
        return self._copies[kind]

    def copy_instance(self, value: Any, place: Place, is_argument: bool) -> Any:
        world, kind = self.world, self.copy_class(type(value))
        base: Any = storage_of(kind)
        if base is tuple:
            copy = world.remember(value, tuple.__new__(kind, world.items(value, place, is_argument)), place)
        else:
            copy = world.remember(value, base.__new__(kind), place, is_mutable=True)
        self.instances[id(copy)] = Instance(value, copy, place, is_argument)
        if base not in (tuple, object):
            world.fill(copy, value, place, is_argument)
        return copy

    def _hook(self) -> Any:
        def __getattribute__(copy: Any, name: str) -> Any:
            if instance := self.instances.get(id(copy)):
                if name in ("__dict__", "__reduce_ex__"):
                    self._load_all(instance)
                elif name != "__class__":
                    self._load(instance, name)
            return object.__getattribute__(copy, name)

        return __getattribute__

    def _load(self, instance: Instance, name: str) -> None:
        attributes = own_attributes(instance.copy)
        if name in instance.loaded or name in attributes:
            return
        program, real = self.world.program, instance.real
        if is_slot(type(real), name):
            value, place = getattr(real, name, MISSING), program.attribute(instance.place, name)
        elif type(real).__dictoffset__:
            value = vars(real).get(name, MISSING)
            owner = program.attribute(instance.place, "__dict__").ref
            place = program.item(owner, name, f"{instance.place.path}.{name}")
        else:
            return
        instance.loaded[name] = found = self.world.enter(value, place, instance.is_argument)
        if found is not MISSING:
            attributes[name] = found

    def _load_all(self, instance: Instance) -> None:
        program, kind = self.world.program, type(instance.real)
        names = [name for base in kind.__mro__ for name in vars(base) if is_slot(kind, name)]
        if kind.__dictoffset__:
            names += vars(instance.real)
            attributes = program.attribute(instance.place, "__dict__").ref
            program.check("keys", attributes, program.constant(tuple(vars(instance.real))))
        for name in names:
            self._load(instance, name)


@functools.lru_cache(maxsize=1024)
def _members(kind: type) -> Any:
    return vars(kind)


def _delete(copy: Any, name: str) -> None:
    getattr(copy, name, None)
    object.__delattr__(copy, name)


def own_attributes(copy: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = object.__getattribute__(copy, "__dict__")
    return attributes


def storage_of(kind: type) -> type:
    """The built-in class that holds an instance's items."""
    return next(base for base in kind.__mro__ if base in (tuple, list, OrderedDict, dict, object))
