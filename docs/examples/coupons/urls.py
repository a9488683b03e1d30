from django.db import transaction
from django.http import HttpResponse
from django.urls import path

from coupons.models import Coupon, Credit


def redeem(request, code):
    coupon = Coupon.objects.get(code=code)
    if coupon.is_used:
        return HttpResponse(status=409)
    with transaction.atomic():
        Credit.objects.create(coupon=coupon)
        coupon.is_used = True
        coupon.save()
    return HttpResponse(status=204)


urlpatterns = [path("redeem/<code>", redeem)]
