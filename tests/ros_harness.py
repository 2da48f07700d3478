"""Real DDS on a domain of its own: one probe node here, and the nodes under test as processes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import rclpy
import yaml
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from cs_recovery.nodes.isolation import claim_domain, isolated_environment, release_domains
from cs_recovery.nodes.transport import use_large_messages

# Generous, since a first start compiles. A passing test never waits this long.
TIMEOUT = 180.0


class Process(subprocess.Popen):
    def __init__(self, command, log, environment):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, stdout=file, stderr=subprocess.STDOUT, env=environment)

    @property
    def output(self):
        return self._log.read_text()

    def stop(self, how=signal.SIGINT):
        """Returns the exit status."""
        self.send_signal(how)
        return self.wait(TIMEOUT)


class Ros(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        self.processes = []
        domain = claim_domain()
        self.callback(release_domains)
        isolated = isolated_environment(domain)
        os.environ.update({k: v for k, v in isolated.items() if k != "ROS_DOMAIN_ID"})
        use_large_messages()
        self.environment = {**os.environ, **isolated, "ROS_LOG_DIR": str(folder)}
        context = rclpy.Context()
        rclpy.init(
            args=[],
            context=context,
            domain_id=domain,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("probe", context=context, start_parameter_services=False)
        self.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor(context=context)
        self.callback(self.executor.shutdown)
        self.executor.add_node(self.node)
        self.callback(self._stop_all)

    def _stop_all(self):
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.stop(signal.SIGKILL)

    def run(self, *command):
        log = self.folder / f"process-{len(self.processes)}.log"
        self.processes.append(Process([str(part) for part in command], log, self.environment))
        return self.processes[-1]

    def start(self, executable, remap=None, **parameters):
        """Start one of the package's executables, as `ros2 run` would."""
        script = Path(get_package_prefix("cs_recovery"), "lib", "cs_recovery", executable)
        arguments = ["--ros-args"]
        for name, target in (remap or {}).items():
            arguments += ["-r", f"{name}:={target}"]
        for name, value in parameters.items():
            text = yaml.safe_dump([str(value) if isinstance(value, Path) else value],
                                  default_flow_style=True, width=10**6)  # fmt: skip
            arguments += ["-p", f"{name}:={text.strip()[1:-1]}"]
        return self.run(sys.executable, script, *arguments)

    def until(self, condition, timeout=TIMEOUT, meanwhile=None):
        """Spin until `condition()` holds, and return it. Fails at once if a node has crashed."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            crashed = any(process.poll() not in (None, 0, -9) for process in self.processes)
            if crashed or time.monotonic() > deadline:
                if result := condition():
                    break
                outputs = "\n".join(process.output for process in self.processes)
                raise AssertionError(f"{'A node died' if crashed else 'Timed out'}.\n{outputs}")
            if meanwhile:
                meanwhile()
            self.executor.spin_once(timeout_sec=0.02)
        return result

    def spin_for(self, seconds):
        """Only for pacing a publisher, or for showing that nothing happens."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.executor.spin_once(timeout_sec=left)

    def listen(self, kind, topic, qos=1000, raw=False):
        """A list that collects the topic's messages while the probe spins."""
        received = []
        self.node.create_subscription(kind, topic, received.append, qos, raw=raw)
        return received

    def publisher(self, kind, topic, qos=1000):
        return self.node.create_publisher(kind, topic, qos)

    def call(self, kind, service, request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(request)
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def set_parameter(self, node, name, value):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]

    def transition(self, node, label):
        request = ChangeState.Request()
        request.transition.label = label
        return self.call(ChangeState, f"{node}/change_state", request).success

    def diagnosis(self, condition, meanwhile=None):
        """The first new status that meets `condition(status, values)`, with its values."""
        found = []

        def check(array):
            for status in array.status:
                values = {pair.key: pair.value for pair in status.values}
                if condition(status, values):
                    found.append((status, values))

        subscription = self.node.create_subscription(DiagnosticArray, "/diagnostics", check, 10)
        self.until(lambda: found, meanwhile=meanwhile)
        self.node.destroy_subscription(subscription)
        return found[0]
