from django.db import models


class Coupon(models.Model):
    code = models.CharField(max_length=20, unique=True)
    is_used = models.BooleanField(default=False)


class Credit(models.Model):
    coupon = models.ForeignKey(Coupon, models.CASCADE)
