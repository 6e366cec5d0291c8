"""What a report says of a launched server, in English and Chinese."""

from metax_bench.language import Wording

_CAUSES = {
    "no_program": (
        "Cannot run {program}: {error}. Install it, or put it on PATH.",
        "无法运行 {program}（{error}）。请安装它，或把它加入 PATH。",
    ),
    "port_taken": (
        "Another program listens on port {port}, and it must not be measured instead. Try again.",
        "端口 {port} 已被其他程序占用，不能误测该程序。请重试。",
    ),
    "fixed_port_taken": (
        "Another program listens on port {port}, and it must not be measured instead. "
        "Stop it, or write {{port}} in the endpoint and the command.",
        "端口 {port} 已被其他程序占用，不能误测该程序。请停止它，或在 endpoint 和命令中写 {{port}}。",
    ),
    "exited": ("The server ended with exit code {code}.", "服务器已退出，退出码为 {code}。"),
    "killed": ("The server was killed by signal {signal}.", "服务器被信号 {signal} 终止。"),
    "in_background": (
        "The server's command ended with exit code 0. It must stay in the foreground.",
        "启动命令以退出码 0 结束。该命令必须保持在前台运行。",
    ),
    "never_ready": ("{cause} It never became ready.", "{cause}服务器始终未能就绪。"),
    "not_ready": (
        "The server was not ready after {seconds:g} s. To wait longer, raise `ready_timeout_s`.",
        "服务器在 {seconds:g} 秒后仍未就绪。如需多等，请调大 `ready_timeout_s`。",
    ),
    "not_ready_in_life": (
        "The server was not ready within `max_hours`, or the time that --budget pays for.",
        "服务器未能在 `max_hours` 或 --budget 所允许的时间内就绪。",
    ),
    "life_over": (
        "The server has had its `max_hours`, or the time that --budget pays for.",
        "服务器已用完 `max_hours` 或 --budget 所允许的时间。",
    ),
    "silent": ("The server no longer answers.", "服务器不再响应。"),
    "ssh_failed": ("The SSH connection to {host} failed.", "无法通过 SSH 连接 {host}。"),
    "ssh_lost": ("The SSH connection to {host} was lost.", "与 {host} 的 SSH 连接已中断。"),
    "no_tunnels": (
        "{host} forbids tunnels. Give an `endpoint` at which this machine reaches the server.",
        "{host} 禁止建立隧道。请给出本机可以直接访问的 `endpoint`。",
    ),
    "slow_command": (
        "`{command}` did not end within `ready_timeout_s`.",
        "`{command}` 未在 `ready_timeout_s` 内结束。",
    ),
    "no_engine": (
        "`image` needs {engines}, which is missing or does not answer.",
        "`image` 需要容器引擎（{engines}），但它未安装或没有响应。",
    ),
    "no_image": ("The image {image} is not there, and could not be pulled.", "镜像 {image} 不存在，也无法拉取。"),
    "up_failed": ("`up` ended with exit code {code}.", "`up` 命令失败，退出码为 {code}。"),
    "no_endpoint": (
        "`up` printed no endpoint. Have it print a line that holds only the URL, or give `endpoint`.",
        "`up` 没有输出端点。请让它单独输出一行 URL，或给出 `endpoint`。",
    ),
    "keeper_ended": ("The process that keeps the server up has ended.", "维持服务器运行的进程已退出。"),
    "unusable": ("{text}", "{text}"),
}

WORDING: Wording = {
    **{f"launch.{case}": sentences for case, sentences in _CAUSES.items()},
    "server_ended": ("The launched server did not last. {cause}", "所启动的服务器未能坚持到最后。{cause}"),
    "lifetime": ("The launched server reached its longest lifetime.", "所启动的服务器已达到最长存续时间。"),
    "left_up": (
        "The `down` command failed, so the server may have cost more than is shown. metax-bench down tries again.",
        "`down` 命令失败，服务器的实际费用可能高于所示。可用 metax-bench down 重试。",
    ),
}
