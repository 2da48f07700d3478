"""A lifecycle node that activates itself unless it is told not to."""

from __future__ import annotations

from dataclasses import dataclass

from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from cs_recovery.settings import Settings, setting

_SUCCESS = TransitionCallbackReturn.SUCCESS


@dataclass(frozen=True)
class ManagedSettings(Settings):
    autostart: bool = setting(True, "Configure and activate at start, with no lifecycle manager.")


class ManagedNode(LifecycleNode):
    _failure: Exception | None = None

    def set_up(self) -> None:
        """Open the topics. May raise ValueError or OSError."""
        raise NotImplementedError

    def set_active(self, active: bool) -> None:
        raise NotImplementedError

    def tear_down(self) -> None:
        """Undo `set_up`, however far it got."""
        raise NotImplementedError

    def start(self, settings: ManagedSettings) -> None:
        if settings.autostart:
            self.trigger_configure()
            if self._failure:
                raise self._failure
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.set_up()
        except Exception as error:  # rclpy would swallow it without a word.
            self._failure = error
            self.get_logger().error(f"Cannot configure: {error}")
            self.tear_down()
            return TransitionCallbackReturn.FAILURE
        return _SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.set_active(True)
        return _SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.set_active(False)
        return _SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.tear_down()
        return _SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.tear_down()
        super().destroy_node()
