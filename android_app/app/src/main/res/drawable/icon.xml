<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="48" android:viewportHeight="48">
    <path android:fillColor="#1C2430" android:pathData="M0,0h48v48h-48z" />
    <path android:fillColor="#8AB4F8" android:pathData="M13,19h22v10h-22z" />
    <path android:fillColor="#FF6D00"
        android:pathData="M12,15h2v14h-2z M9,13a4,4 0,1 1,8 0a4,4 0,1 1,-8 0z M34,19h2v14h-2z M31,35a4,4 0,1 1,8 0a4,4 0,1 1,-8 0z" />
</vector>
