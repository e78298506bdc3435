<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:fitsSystemWindows="true"
    android:orientation="vertical">

    <dev.deploytool.app.SelectionView
        android:id="@+id/screenshot"
        android:layout_width="match_parent"
        android:layout_height="0dp"
        android:layout_weight="1"
        android:contentDescription="@string/screenshot" />

    <!-- Both labels keep their height, or the view above would be framed anew at each message. -->
    <TextView
        android:id="@+id/status"
        style="@style/Label"
        android:accessibilityLiveRegion="polite"
        android:textAppearance="?android:attr/textAppearanceMedium"
        android:textSize="15sp" />

    <TextView android:id="@+id/times" style="@style/Label" />

    <LinearLayout
        style="?android:attr/buttonBarStyle"
        android:layout_width="match_parent"
        android:layout_height="wrap_content">

        <Button android:id="@+id/open" style="@style/Action" android:text="@string/open" />
        <Button android:id="@+id/sample" style="@style/Action" android:text="@string/sample" />
        <Button android:id="@+id/again" style="@style/Action" android:text="@string/again" />
    </LinearLayout>
</LinearLayout>
