from fastapi.responses import JSONResponse, Response
from idempotency_header_middleware import IdempotencyHeaderMiddleware
from idempotency_header_middleware.backends import MemoryBackend

import elsewhen as ew


def each_order_runs_once(response):
    def subject(world):
        waiting, ran = list("abcd"), []

        async def app(scope, receive, send):
            ran.append(dict(scope["headers"])[b"idempotency-key"].decode())
            await response(scope, receive, send)

        shop = ew.Service(lambda: IdempotencyHeaderMiddleware(app, MemoryBackend())).start(world, "shop")

        def customer():  # an error that it does not catch restarts it, which is its retry
            while waiting:
                shop.client().post("/orders", headers={"Idempotency-Key": waiting[0]})
                del waiting[0]

        world.spawn("customer", customer)
        world.run(30)
        world.settle(30)
        assert sorted(ran) == list("abcd")

    return subject


def test_a_repeat_of_a_request_that_was_answered_204_runs_the_handler_twice():
    no_content = each_order_runs_once(Response(status_code=204))
    pinned = (ew.FaultDraw("lost_ack", process="customer", op="call", target="shop", event="POST /orders"),)
    assert pinned in [failure.draws for failure in ew.explore(no_content, budget=100).failures]
    assert ew.replay(no_content, pinned).outcome == "FAIL"
    assert ew.explore(each_order_runs_once(JSONResponse({"ok": True})), budget=100).ok
