from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("collector", "0002_judge_once")]
