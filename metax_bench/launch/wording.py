"""What a report says of a launched server, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "server_ended": ("The launched server did not last. {cause}", "所启动的服务器中途退出，或与它的连接已断开。"),
    "lifetime": ("The launched server reached its longest lifetime.", "所启动的服务器已达到最长存续时间。"),
    "left_up": (
        "The `down` command failed, so the server may have cost more than is shown. metax-bench down tries again.",
        "`down` 命令失败，服务器的实际费用可能高于所示。可用 metax-bench down 重试。",
    ),
}
