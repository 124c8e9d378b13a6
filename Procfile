web: gunicorn -c python:config.gunicorn
worker: celery -A config.celery worker --without-gossip --without-mingle --without-heartbeat
beat: celery -A config.celery beat
