DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "coupons"}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["coupons"]
ROOT_URLCONF = "coupons.urls"
SECRET_KEY = "an example"
TIME_ZONE = "UTC"
