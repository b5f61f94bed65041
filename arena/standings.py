from quintaquark.arena.match import slowness

__all__ = ["slowness"]
