"""The eventsourcing package, unmodified, with the leader's recorder as the one seam."""

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from eventsourcing.persistence import OperationalError
from eventsourcing.system import Follower, NewSingleThreadedRunner, SingleThreadedRunner, System


class Orders(Application):
    pass


class Shipping(Follower):
    def policy(self, domain_event, processing_event):
        processing_event.collect_events(Aggregate())


def ships_every_order(runner_class):
    def subject(world):
        runner = world.enter(runner_class(System([[Orders, Shipping]])))
        orders, shipping = runner.get(Orders), runner.get(Shipping)
        orders.recorder.insert_events = world.effect("insert", orders.recorder.insert_events, raises=OperationalError)
        waiting = list(range(8))

        def take_orders():
            while waiting:
                waiting.pop()
                orders.save(Aggregate())

        world.spawn("shop", take_orders)
        world.run()
        orders.save(Aggregate())  # a later write, with no fault, gives the follower its chance to catch up
        assert shipping.recorder.max_notification_id() == orders.recorder.max_notification_id()

    return subject


new_runner, old_runner = map(ships_every_order, (NewSingleThreadedRunner, SingleThreadedRunner))
