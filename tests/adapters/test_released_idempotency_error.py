from fastapi.responses import JSONResponse
from idempotency_header_middleware import IdempotencyHeaderMiddleware
from idempotency_header_middleware.backends import MemoryBackend

import elsewhen as ew


def each_order_is_saved(middleware):
    def subject(world):
        saved = set()
        save = world.effect("save", saved.add, key=str, idempotent=True)

        async def app(scope, receive, send):
            save(scope["path"])
            await JSONResponse({"ok": True})(scope, receive, send)

        shop = ew.Service(lambda: middleware(app, MemoryBackend())).start(world, "shop")

        def customer(order):
            while shop.client().post(f"/orders/{order}", headers={"Idempotency-Key": order}).is_error:
                world.sleep(10)

        for order in "abcd":
            world.spawn(f"customer-{order}", customer, order)
        world.run(30)
        world.settle(30)
        assert len(saved) == 4

    return subject


def test_after_one_handler_error_a_key_answers_409_for_good():
    guarded = each_order_is_saved(IdempotencyHeaderMiddleware)
    assert ["reject"] in [[draw.kind for draw in each.draws] for each in ew.explore(guarded, budget=100).failures]
    pinned = [ew.FaultDraw("reject", process="shop", op="call", target="save", event="/orders/a")]
    answers = [record.payload for record in ew.replay(guarded, pinned).store.read("$exchanges")]
    assert [answer["status"] for answer in answers if answer["caller"] == "customer-a"] == [500] + [409] * 6
    assert ew.explore(each_order_is_saved(lambda app, backend: app), budget=100).ok
