from fastapi.responses import JSONResponse, Response
from idempotency_header_middleware import IdempotencyHeaderMiddleware
from idempotency_header_middleware.backends import MemoryBackend

import elsewhen as ew


def each_order_runs_once(response):
    def subject(world):
        ran = []

        async def app(scope, receive, send):
            ran.append(scope["path"])
            await response(scope, receive, send)

        shop = ew.Service(lambda: IdempotencyHeaderMiddleware(app, MemoryBackend())).start(world, "shop")

        def customer(order):  # an error that it does not catch restarts it, which is its retry
            shop.client().post(f"/orders/{order}", headers={"Idempotency-Key": order})

        for order in "abcd":
            world.spawn(f"customer-{order}", customer, order)
        world.run()
        assert sorted(ran) == [f"/orders/{order}" for order in "abcd"]

    return subject


def test_a_repeat_of_a_request_that_was_answered_204_runs_the_handler_twice():
    no_content = each_order_runs_once(Response(status_code=204))
    found = [[draw.kind for draw in failure.draws] for failure in ew.explore(no_content, budget=100).failures]
    assert ["lost_ack"] in found
    pinned = [ew.FaultDraw("lost_ack", process="customer-a", op="call", target="shop", event="POST /orders/a")]
    assert ew.replay(no_content, pinned).outcome == "FAIL"
    assert ew.explore(each_order_runs_once(JSONResponse({"ok": True})), budget=100).ok
