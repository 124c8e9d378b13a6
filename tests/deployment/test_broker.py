from config.celery import app


def test_losing_redis_with_a_nudge_unacknowledged_does_not_crash_the_worker(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # Kombu leaves the nudge in a file.
    with app.connection_for_read() as connection:
        queue = connection.SimpleQueue("unacknowledged")
        queue.put({})
        channel = queue.channel
        assert not channel.basic_get("unacknowledged").acknowledged

        # A worker that has lost Redis has dropped its connection by the time it comes to this.
        with monkeypatch.context() as lost:
            lost.setattr(channel.connection, "client", None)
            channel._disconnect_pools()
            channel.qos.restore_unacked_once()
