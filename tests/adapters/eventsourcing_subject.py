from eventsourcing import application, domain, persistence, system


class Shipping(system.Follower):
    def policy(self, domain_event, processing_event):
        processing_event.collect_events(domain.Aggregate())


def ships_every_order(runner_class):
    def subject(world):
        runner = world.enter(runner_class(system.System([[application.Application, Shipping]])))
        orders, waiting = runner.get(application.Application), list(range(8))
        recorder = orders.recorder
        recorder.insert_events = world.effect("insert", recorder.insert_events, raises=persistence.OperationalError)

        def take_orders():
            while waiting:
                waiting.pop()
                orders.save(domain.Aggregate())

        world.spawn("shop", take_orders)
        world.run()
        orders.save(domain.Aggregate())  # a later write, with no fault, lets the follower catch up
        assert runner.get(Shipping).recorder.max_notification_id() == recorder.max_notification_id()

    return subject


new_runner, old_runner = map(ships_every_order, (system.NewSingleThreadedRunner, system.SingleThreadedRunner))
