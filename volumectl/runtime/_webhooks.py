"""Runs a manager's webhooks. Every replica does, leader or not."""

import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from volumectl.client import Client
from volumectl.runtime._plan import Plan
from volumectl.runtime._settings import Address
from volumectl.webhooks.internal import CallStatistics, Serving

logger = logging.getLogger("volumectl.webhooks")


class WebhookRun:
    def __init__(self, plan: Plan) -> None:
        self._plan, settings = plan, plan.settings
        self._address = Address.parse(settings.webhook_bind_address) if plan.installation("") else None
        # A client of its own, as a standby too may have to write the certificate.
        self._client = Client(
            kubeconfig=settings.kubeconfig, context=settings.context, field_manager=plan.name
        )
        self._serving: Serving | None = None
        self._stack = AsyncExitStack()
        converted = plan.converters.crd_names
        caches = [each.internal.cache for each in plan.informers_in("")]
        # A kind that is converted cannot be listed until the server can reach this webhook.
        self._caches = [each for each in caches if str(each.collection.resource) not in converted]
        self.port: int | None = None

    async def start(self) -> None:
        if self._address:
            settings, client = self._plan.settings, await self._stack.enter_async_context(self._client)
            folder = Path(settings.webhook_cert_dir) if settings.webhook_cert_dir else None
            of = self._plan.installation(client.namespace)
            self._serving = Serving(of, client, folder, settings.webhook_cert_lifetime)
            self._stack.push_async_callback(self._serving.stop)
            self.port = await self._serving.start(*self._address)
            logger.info("serving webhooks on https://%s", self._address._replace(port=self.port))

    async def stop(self) -> None:
        await self._stack.aclose()

    @property
    def is_trusted(self) -> bool:
        return self._serving is None or self._serving.is_trusted

    def problems(self) -> list[str]:
        return self._serving.problems() if self._serving else []

    def why_no_calls(self) -> Sequence[str]:
        """Why the Service should send it none yet. Later trouble with the server must not end them."""
        if not self.is_trusted:
            return self.problems() or ["the webhooks' certificate is not in force"]
        return [each.problem() for each in self._caches if not each.synced.is_set()]

    def failures(self) -> list[str]:
        return self._serving.failures() if self._serving else []

    def statistics(self) -> dict[str, CallStatistics]:
        return self._serving.calls if self._serving else {}
