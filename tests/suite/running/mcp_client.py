"""Drives `skillpkg mcp` with the official client, with and without the handshake."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import TextContent, TextResourceContents


async def check(client: Client) -> None:
    [tool] = (await client.list_tools()).tools
    assert tool.input_schema["required"] == ["text"]
    result = await client.call_tool(tool.name, {"text": "你好"})
    assert result.structured_content == {"text": "你好"}
    assert (await client.call_tool(tool.name, {})).is_error

    [prompt] = (await client.list_prompts()).prompts
    [message] = (await client.get_prompt(prompt.name)).messages
    assert isinstance(message.content, TextContent)
    assert "Do the task." in message.content.text

    [_, reference] = (await client.list_resources()).resources
    [content] = (await client.read_resource(reference.uri)).contents
    assert isinstance(content, TextResourceContents)
    assert content.text == "细节"


async def main() -> None:
    server = StdioServerParameters(
        command=sys.argv[1], args=["mcp"], env={**os.environ}
    )
    for mode in ("legacy", "2026-07-28", "auto"):
        async with Client(server, mode=mode) as client:
            await check(client)


asyncio.run(main())
